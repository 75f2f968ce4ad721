// Serves each open notebook to its kernel, which makes every decision.

import { addButtonStyle } from "./buttons.js";
import { keepKeysInDialogs } from "./dialogs.js";
import { Page } from "./page.js";
import { keepPromptsPlain } from "./prompts.js";

export function activate(app, tracker) {
  addButtonStyle();
  keepKeysInDialogs();
  const served = new WeakSet();
  const serve = (panel) => {
    if (served.has(panel.context)) return; // A second view of one notebook.
    served.add(panel.context);
    new Page(app, panel).start();
    keepPromptsPlain(panel.content);
  };
  tracker.forEach(serve);
  tracker.widgetAdded.connect((_, panel) => serve(panel));
}
