// The side panel, which shows the talk of the notebook in front.

import { element } from "../dom.js";
import { jupyter } from "../jupyter.js";

export const ICON = new jupyter.LabIcon({
  name: "cosmos-notebook:auggie",
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24" width="16"><path class="jp-icon3" fill="#616161"
    fill-rule="evenodd" d="M4 3h16a2 2 0 0 1 2 2v11a2 2 0 0 1-2 2H8l-6 4V5a2 2 0 0 1 2-2zm8 2.500-1.400 3.600L7 10.500l3.600
    1.400L12 15.500l1.400-3.600 3.600-1.400-3.600-1.400z"/></svg>`,
});

export class SidePanel extends jupyter.Panel {
  talk = null;

  constructor(app) {
    super();
    this.app = app;
    this.id = "auggie-panel";
    this.title.icon = ICON;
    this.title.caption = "Auggie";
    this.node.setAttribute("role", "region");
    this.node.setAttribute("aria-label", "Auggie");
    const node = element("p", "auggie-hint", { textContent: "Open a notebook to talk about it." });
    this.hint = new jupyter.Widget({ node });
    this.addWidget(this.hint);
    app.shell.add(this, "right", { rank: 900 });
  }

  // A talk stays attached while it is hidden, so that its widgets live on.
  follow(talk) {
    this.talk = talk;
    if (talk && talk.parent !== this) this.addWidget(talk);
    for (const each of this.widgets) each.setHidden(each !== (talk ?? this.hint));
    if (this.isVisible) talk?.open();
  }

  open(talk = this.talk) {
    const { shell } = this.app;
    if (shell.expandRight && !this.isVisible) shell.expandRight(this.id);
    shell.activateById(this.id);
    this.follow(talk);
    talk?.open();
    talk?.focus();
  }

  onAfterShow() {
    this.talk?.open();
  }

  onActivateRequest() {
    this.talk?.focus();
  }
}
