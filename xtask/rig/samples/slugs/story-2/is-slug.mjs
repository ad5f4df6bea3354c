import { slugify } from "./slugify.mjs";

export function isSlug(text) {
  return text !== "" && slugify(text) === text;
}
