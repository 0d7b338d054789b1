import { send } from "./send.ts";

interface Context {
  cwd: string;
  sessionManager: { getSessionId(): string; getSessionFile(): string | undefined };
  ui: { notify(message: string, level: "warning"): void };
}

interface Event {
  reason?: string;
  prompt?: string;
  toolName?: string;
  input?: { command?: string };
}

interface Pi {
  on(name: string, handler: (event: Event, context: Context) => Promise<void>): void;
}

type Fields = Record<string, string | undefined>;

export default function backtrail(pi: Pi): void {
  // Pi may shut down while the end of its turn is still being reported.
  let queue = Promise.resolve("");
  const report = (name: string, translate: (event: Event) => Fields | undefined): void => {
    pi.on(name, async (event, context) => {
      try {
        const fields = translate(event);
        if (fields === undefined) return;
        const { cwd, sessionManager: session } = context;
        // Git's hooks learn from this who commits. Newer versions of Pi set it themselves.
        process.env.PI_SESSION_ID = session.getSessionId();
        const where = { cwd, transcript_path: session.getSessionFile() };
        const payload = { session_id: session.getSessionId(), ...where, ...fields };
        const message = await (queue = queue.then(() => send(payload)));
        if (message) context.ui.notify(message, "warning");
      } catch (error) {
        // A throw would fail the tool call.
        console.error(`Backtrail missed an event: ${String(error)}`);
      }
    });
  };
  report("session_start", ({ reason }) => ({ event: "session_start", source: reason }));
  report("before_agent_start", ({ prompt }) => ({ event: "prompt", prompt }));
  report("tool_call", ({ toolName, input }) =>
    toolName === "bash" ? { event: "before_shell", command: input?.command } : undefined,
  );
  report("agent_end", () => ({ event: "turn_end" }));
  report("session_shutdown", () => ({ event: "session_end" }));
}
