const COLOURS = { high: "red", medium: "yellow", low: "grey" };

export function badge({ priority }) {
  return `<span class="${COLOURS[priority]}">${priority}</span>`;
}
