// Serves each open notebook to its kernel, which makes every decision.

import { Dialogs } from "./dialogs.js";
import { element } from "./dom.js";
import { jupyter } from "./jupyter.js";
import { Page } from "./page.js";
import { ICON, SidePanel } from "./panel/side_panel.js";
import { keepPromptsPlain } from "./prompts.js";

const OPEN = "auggie:open";
const GO_TO_DIALOG = "auggie:go-to-dialog";

export const plugin = {
  id: "cosmos-notebook:document",
  autoStart: true,
  requires: [jupyter.INotebookTracker],
  optional: [jupyter.IDocumentManager, jupyter.ICommandPalette],
  activate,
};

function activate(app, tracker, documents, palette) {
  document.head.append(element("link", "", { rel: "stylesheet", href: new URL("style.css", import.meta.url) }));
  const panel = new SidePanel(app);
  const dialogs = new Dialogs(tracker);
  const pages = new WeakMap();

  const pageOf = ({ context }) => {
    if (!pages.has(context)) pages.set(context, new Page(app, context, { documents, dialogs, panel }));
    return pages.get(context);
  };
  const serve = (view) => {
    pageOf(view).addView(view);
    keepPromptsPlain(view.content);
    const open = { icon: ICON, tooltip: "Ask Auggie (Alt+Shift+A)", onClick: () => app.commands.execute(OPEN) };
    const opener = new jupyter.ToolbarButton(open);
    if (!view.toolbar.insertAfter("spacer", "auggie", opener)) view.toolbar.addItem("auggie", opener);
  };
  const follow = (view) => panel.follow(view ? pageOf(view).talk : null);
  tracker.forEach(serve);
  tracker.widgetAdded.connect((_, view) => serve(view));
  tracker.currentChanged.connect((_, view) => follow(view));
  follow(tracker.currentWidget);

  const offer = (command, label, keys, execute) => {
    app.commands.addCommand(command, { label, execute });
    app.commands.addKeyBinding({ command, keys: [keys], selector: "body" });
    palette?.addItem({ command, category: "Auggie" });
  };
  offer(OPEN, "Ask Auggie", "Alt Shift A", () => panel.open());
  offer(GO_TO_DIALOG, "Go to Auggie's question", "Alt Shift D", () => dialogs.focus());
}
