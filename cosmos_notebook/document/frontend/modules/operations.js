// All that the kernel can ask of a page. What an operation returns or throws is the reply.

import { look, outputsOf } from "./reading.js";

const OPERATIONS = {
  look: ({ cells }) => look(cells),
  outputs: ({ cells }, request) => outputsOf(cells, request.cells, request.pictures),
  check: ({ cells }, request) => void cells.checked(request),
  run: ({ cells }, request) => cells.run(request.cell),
  edit: ({ editor }, request) => editor.edit(request),
  remove: ({ editor }, request) => editor.remove(request),
  insert: ({ editor }, request) => editor.insert(request),
  place: ({ editor }, request) => editor.place(request),
  restore: ({ editor }, request) => editor.restore(request),
  carry: ({ editor }, request) => editor.carry(request),
  together: ({ executions }, request) => executions.wentWithOthers(request.cell),
  offer: ({ offers }, request) => offers.show(request.cell, request.labels),
  waiting: ({ notices }, request) => notices.show(request.cell, request.title),
};

export function perform(page, request) {
  if (!Object.hasOwn(OPERATIONS, request.op)) {
    throw new Error(`This page has no operation named ${request.op}. Reload it to get the installed version.`);
  }
  return OPERATIONS[request.op](page, request);
}
