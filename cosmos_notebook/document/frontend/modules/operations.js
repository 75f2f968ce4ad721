// All that the kernel can ask of a page. What an operation returns or throws is the reply.

import { look, outputsOf } from "./reading.js";

const change = ({ changes }, request) => changes.once(request);

const OPERATIONS = {
  look: ({ cells }) => look(cells),
  outputs: ({ cells }, request) => outputsOf(cells, request.cells, request.pictures),
  opened: ({ opened }) => opened,
  check: ({ cells }, request) => void cells.checked(request),
  metadata: ({ cells }, request) => cells.checked(request).sharedModel.getMetadata(),
  together: ({ executions }, request) => executions.wentWithOthers(request.cell),
  reveal: ({ cells }, request) => void cells.reveal(request.cell),
  runAll: ({ cells }) => cells.runAll(),
  run: ({ cells }, request) => cells.run(request.cell),

  edit: change,
  remove: change,
  insert: change,
  place: change,
  revoke: ({ changes }, request) => changes.revoke(request.requests),
  unsaved: ({ changes }, request) => changes.catchUp(request),
  carry: ({ editor }, request) => editor.carry(request),

  turn: ({ turns }, request) => turns.note(request),
  restore: ({ turns }, request) => turns.restore(request),
  stale: ({ marks }, request) => marks.showStale(request.cells),
  runStale: ({ marks }) => marks.runStale(),
  offer: ({ offers }, request) => offers.show(request.cell, request.labels),
  waiting: ({ notices }, request) => notices.show(request.cell, request.title),

  talk: ({ talk }, request) => talk.showStored(request),
  status: ({ talk }, request) => talk.showStatus(request),
  say: ({ talk }, request) => talk.sendAbout(request.cell, request.text),
  keep: ({ talk }, request) => talk.keep(request),
};

export function perform(page, request) {
  if (!Object.hasOwn(OPERATIONS, request.op)) {
    throw new Error(`This page has no operation named ${request.op}. Reload it to get the installed version.`);
  }
  return OPERATIONS[request.op](page, request);
}
