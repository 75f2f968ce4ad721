// The file that pi's own tools would open for a path. Releases differ over `@` and odd spaces.

const PLAIN = /^(?![@~]|file:)(?!.*\.\.)[\S ]*$/;

// Returns the file that pi would open. It is undefined for a plain path, and where this agent cannot tell.
export async function fileOpenedFor(path, cwd) {
  if (typeof path !== "string" || PLAIN.test(path)) return undefined;
  let opened;
  // pi's write tool, on a file system that only notes where it is sent.
  const operations = {
    async mkdir() {},
    async writeFile(file) {
      opened = file;
    },
  };
  try {
    const { createWriteToolDefinition } = await import("@earendil-works/pi-coding-agent");
    await createWriteToolDefinition(cwd, { operations }).execute("path", { path, content: "" });
  } catch {
    return undefined;
  }
  return opened;
}
