export const PRIORITIES = ["high", "medium", "low"];

export function addTask(tasks, title, priority = "medium") {
  return [...tasks, { title, priority }];
}
