// The system prompt: ours in place of pi's, with all that the user has added to pi's.

// The first argument is Python's settings for the turn, and the second is pi's event.
// A `bare` turn has no tools, so it is told of no files, skills or folder.
export function systemPrompt({ system, bare }, { systemPrompt: pis, systemPromptOptions: given }) {
  if (!given) return `${pis}\n\n${system}`;
  const parts = [system, given.customPrompt, given.appendSystemPrompt];
  if (!bare) {
    const files = (given.contextFiles ?? []).map((file) => `## ${file.path}\n\n${file.content}`);
    parts.push(...files, skills(given.skills ?? []), `Working folder: ${given.cwd}`);
  }
  return [...parts, addedByExtensions(pis, given.cwd)].filter(Boolean).join("\n\n");
}

function skills(all) {
  const lines = all
    .filter((skill) => !skill.disableModelInvocation)
    .map((skill) => `- ${skill.name} (${skill.filePath}): ${skill.description}`);
  const heading = "## Skills\n\nWhen a task fits one, read its file. Its paths start at that file.";
  return lines.length ? [heading, ...lines].join("\n") : "";
}

// Returns what other extensions have appended to pi's prompt.
// pi's own prompt ends with the folder, in one of these two ways.
function addedByExtensions(prompt, cwd) {
  const folder = cwd.replaceAll("\\", "/");
  const endings = [`Current working directory: ${folder}`, `<cwd>\n${folder}\n</cwd>`];
  const ending = endings.find((each) => prompt.includes(each));
  return ending ? prompt.slice(prompt.lastIndexOf(ending) + ending.length).trim() : "";
}
