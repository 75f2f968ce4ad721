// The results that a notebook had when it was opened. Its file may be saved over before a check.

import { outputsOf } from "./reading.js";

const MAX_PICTURES = 20;

export function resultsOf(cells) {
  const ids = cells.shared.cells.filter((cell) => cell.execution_count).map((cell) => cell.id);
  const outputs = outputsOf(cells, ids, MAX_PICTURES);
  return Object.fromEntries(ids.map((id, at) => [id, outputs[at]]));
}
