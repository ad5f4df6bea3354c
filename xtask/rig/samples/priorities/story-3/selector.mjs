import { PRIORITIES } from "./tasks.mjs";

export function selector({ priority }) {
  const option = (name) => `<option${name === priority ? " selected" : ""}>${name}</option>`;
  return `<select name="priority">${PRIORITIES.map(option).join("")}</select>`;
}
