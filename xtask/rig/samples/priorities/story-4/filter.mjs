export function withPriority(tasks, priority) {
  return tasks.filter((task) => task.priority === priority);
}
