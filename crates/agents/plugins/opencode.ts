import { send } from "./send.ts";

interface Client {
  session: { get(query: { path: { id: string } }): Promise<{ data?: { parentID?: string } }> };
  tui: { showToast(toast: { body: { message: string; variant: "warning" } }): Promise<unknown> };
}

interface Part {
  type: string;
  text?: string;
  synthetic?: boolean;
}

interface Hooks {
  "chat.message"(input: { sessionID: string }, output: { parts: Part[] }): Promise<void>;
  "tool.execute.before"(
    input: { tool: string; sessionID: string },
    output: { args?: { command?: string } },
  ): Promise<void>;
  "shell.env"(input: { sessionID?: string }, output: { env: Fields }): Promise<void>;
  event(input: { event: { type: string; properties?: { sessionID?: string } } }): Promise<void>;
  dispose(): Promise<void>;
}

type Fields = Record<string, string | undefined>;

export function Backtrail({ client, directory }: { client: Client; directory: string }): Promise<Hooks> {
  const [started, working, roots] = [new Set<string>(), new Set<string>(), new Map<string, string>()];
  // OpenCode does not wait for `event`, so every report waits for the one before.
  let queue = Promise.resolve();

  /** The session that a subagent works for, or else the session itself. */
  const rootOf = async (id: string): Promise<string> => {
    const known = roots.get(id);
    if (known !== undefined) return known;
    const parent = (await client.session.get({ path: { id } })).data?.parentID;
    const root = parent === undefined ? id : await rootOf(parent);
    roots.set(id, root);
    return root;
  };
  const report = async (id: string, fields: Fields): Promise<void> => {
    const message = await send({ session_id: id, cwd: directory, ...fields });
    if (message) await client.tui.showToast({ body: { message, variant: "warning" } });
  };
  const enqueue = (work: () => Promise<void>): Promise<void> =>
    // A throw would fail the turn.
    (queue = queue.then(work).catch((error: unknown) => {
      console.error(`Backtrail missed an event: ${String(error)}`);
    }));

  return Promise.resolve({
    "chat.message": ({ sessionID: id }, { parts }) =>
      enqueue(async () => {
        working.add(id);
        if ((await rootOf(id)) !== id) return;
        if (!started.has(id)) await report(id, { event: "session_start" });
        started.add(id);
        const typed = parts.filter((part) => part.type === "text" && part.synthetic !== true);
        await report(id, { event: "prompt", prompt: typed.map((part) => part.text).join("\n") });
      }),
    "tool.execute.before": ({ tool, sessionID: id }, { args }) =>
      enqueue(async () => {
        if (tool !== "bash") return;
        await report(await rootOf(id), { event: "before_shell", command: args?.command });
      }),
    // Git's hooks learn from this who commits.
    "shell.env": ({ sessionID: id }, { env }) =>
      enqueue(async () => {
        if (id !== undefined) env.OPENCODE_SESSION_ID = await rootOf(id);
      }),
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID;
      if (type !== "session.idle" || id === undefined) return;
      await enqueue(async () => {
        // An interrupted session goes idle twice.
        if (!working.delete(id)) return;
        const root = await rootOf(id);
        await report(root, root === id ? { event: "turn_end" } : { event: "task_end", agent_id: id });
      });
    },
    dispose: () =>
      enqueue(async () => {
        for (const id of started) await report(id, { event: "session_end" });
      }),
  });
}
