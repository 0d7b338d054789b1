import { spawn } from "node:child_process";

declare const COMMAND: string;

/** In milliseconds. It matters only if the hook hangs. */
const PATIENCE = 30_000;

/** Reports an event to Backtrail, and gives what the user should be told. It never fails. */
export function send(event: Record<string, string | undefined>): Promise<string> {
  return new Promise<string>((resolve) => {
    const hook = spawn("/bin/sh", ["-c", COMMAND], { stdio: ["pipe", "pipe", "ignore"] });
    // Killing the shell is not enough, since its child would keep the pipe open.
    const timer = setTimeout(() => {
      hook.kill();
      hook.stdout.destroy();
      resolve("Backtrail's hook hangs, so this may not be recorded. Run `backtrail doctor`.");
    }, PATIENCE);
    let message = "";
    const finish = (): void => {
      clearTimeout(timer);
      resolve(message.trim());
    };
    hook.stdout.setEncoding("utf8").on("data", (text: string) => (message += text));
    hook.on("close", finish).on("error", (error) => {
      message = `Backtrail's hook did not start: ${String(error)}`;
      finish();
    });
    // The hook may exit before it has read everything.
    hook.stdin.on("error", () => undefined).end(JSON.stringify({ version: 1, ...event }));
  }).catch((error: unknown) => `Backtrail's hook did not start: ${String(error)}`);
}
