export function addTask(tasks, title) {
  return [...tasks, { title }];
}
