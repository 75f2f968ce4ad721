// An agent extension whose commands use each kind of UI request, and report what came back.

export default function dialogs(pi) {
  function command(name, run) {
    pi.registerCommand(name, {
      description: `Test ${name}`,
      async handler(text, ctx) {
        const result = await run(ctx.ui, text, ctx);
        ctx.ui.notify(`got ${JSON.stringify(result)}`, "info");
      },
    });
  }

  command("confirm", (ui, text) => ui.confirm(text || "Proceed?", text || "It is safe."));
  command("select", (ui, text) => ui.select(text || "Colour?", [text || "red", "green"]));
  command("input", (ui, text) => ui.input(text || "Name?", text || "a name"));
  command("secret", async (ui) => (await ui.input("Password?"))?.length);
  command("editor", (ui, text) => ui.editor(text || "Notes", text || "draft"));
  command("timed", (ui, text) => ui.confirm("Quick?", "", { timeout: Number(text) }));
  command("two", (ui) => Promise.all([ui.confirm("First?", ""), ui.input("Second?")]));
  command("twice", async (ui) => [await ui.confirm("First?", ""), await ui.confirm("Second?", "")]);
  command("together", (ui) => Promise.all([ui.confirm("First?", ""), ui.confirm("Second?", "")]));
  command("unawaited", (ui) => void ui.confirm("Still there?", ""));
  command("echo", (_ui, text) => text);
  command("start", (_ui, text) => void pi.sendUserMessage(text));
  command("throw", () => {
    throw new Error("broken on purpose");
  });
  command("show", (ui, text) => {
    ui.notify(text || "a warning", "warning");
    ui.setStatus("job", text || "a status");
    ui.setWidget("box", [text || "a widget"]);
    ui.setTitle(text || "a title");
    ui.setEditorText(text || "x = 1");
  });
  command("later", (ui, _text, ctx) => {
    // Asks once a file named `now` appears, and then leaves one named `asked`.
    const timer = setInterval(async () => {
      const fs = await import("node:fs");
      if (!fs.existsSync(`${ctx.cwd}/now`) || fs.existsSync(`${ctx.cwd}/asked`)) return;
      clearInterval(timer);
      ui.notify("between cells", "info");
      ui.confirm("Late?", "").then((yes) => ui.notify(`late ${yes}`, "info"));
      fs.writeFileSync(`${ctx.cwd}/asked`, "");
    }, 20);
  });

  pi.on("tool_call", async (event, ctx) => {
    if (event.input.command === "echo guarded") await ctx.ui.confirm("Guarded?", "");
  });
}
