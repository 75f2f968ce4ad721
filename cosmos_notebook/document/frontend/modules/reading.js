// What the kernel reads of a notebook: only what a model can use, as outputs can hold many megabytes.

const MAX_TEXT = 20_000;
const MAX_HTML = 2_000_000;
// Of each series of a chart: no less than outputs/chart_values.py reads.
const MAX_VALUES = 2001;
const MAX_PACKED = 24_000;
const MAX_PICTURES = 6_000_000;
const MAX_OUTPUTS = 200;
const ADLER_MODULUS = 65521;

export function look({ shared, context }) {
  const cells = shared.cells.map((cell) => ({
    id: cell.id,
    kind: cell.cell_type,
    source: cell.getSource(),
    count: cell.execution_count ?? null,
    origin: cell.getMetadata("auggie") ?? null,
    turns: cell.getMetadata("auggie_turns") ?? null,
    failed: failed(cell),
    editable: cell.getMetadata("editable") !== false,
    deletable: cell.getMetadata("deletable") !== false,
  }));
  return { path: context.path, cells };
}

// The last `pictures` come whole, and the others as checksums.
export function outputsOf(cells, ids, pictures) {
  const room = { left: MAX_PICTURES, pictures };
  const of = (id) => (cells.model(id)?.outputs?.toJSON() ?? []).slice(-MAX_OUTPUTS);
  const fromTheEnd = (list, change) => list.toReversed().map(change).reverse();
  return fromTheEnd(ids, (id) => fromTheEnd(of(id), (output) => brief(output, room)));
}

function failed({ youtputs }) {
  const last = youtputs?.length ? youtputs.get(youtputs.length - 1) : undefined;
  return (last?.output_type ?? last?.get?.("output_type")) === "error";
}

function brief(output, room) {
  if (output.output_type === "stream") return { ...output, text: cut(joined(output.text)) };
  if (!output.data) return output;
  const data = {};
  let checksum;
  for (const [mime, value] of Object.entries(output.data)) {
    if (/^image\/(png|jpeg)$/.test(mime)) {
      const picture = joined(value);
      room.left -= picture.length;
      data[mime] = room.pictures > 0 && room.left > 0 ? picture : "";
      room.pictures -= 1;
      checksum ??= adler32(picture);
    } else if (/^(text\/html|image\/svg\+xml)$/.test(mime)) data[mime] = cut(joined(value), MAX_HTML);
    else if (mime === "application/json") data[mime] = value;
    else if (mime.startsWith("text/")) data[mime] = cut(joined(value));
    else if (/plotly|vega/.test(mime)) data[mime] = JSON.parse(JSON.stringify(value, withLessData));
  }
  return { ...output, data, checksum };
}

function cut(text, limit = MAX_TEXT) {
  return text.length > limit ? `${text.slice(0, limit / 2)}\n… cut …\n${text.slice(-limit / 2)}` : text;
}

function joined(text) {
  return Array.isArray(text) ? text.join("") : String(text ?? "");
}

function withLessData(key, value) {
  if (key === "template") return undefined;
  if (typeof value === "string") return value.slice(0, MAX_PACKED);
  return Array.isArray(value) ? value.slice(0, MAX_VALUES) : value;
}

// As Python's zlib gives it, leaving out white space.
function adler32(text) {
  let low = 1;
  let high = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code > 32) {
      low += code;
      high += low;
    }
    if (at % 2048 === 0) {
      low %= ADLER_MODULUS;
      high %= ADLER_MODULUS;
    }
  }
  return (high % ADLER_MODULUS) * 65536 + (low % ADLER_MODULUS);
}
