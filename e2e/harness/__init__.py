"""Runs real coding agents and the real Backtrail binary against a scripted model, offline.

To add an agent, subclass `agent.Agent`, list it in `agents.AGENTS`, add a mock of its vendor's API
if there is none, and pin its package in `e2e/install`.
"""
