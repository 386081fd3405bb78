/** For positions that the server gave, which are always in range. */
export function at<T>(list: readonly T[], index: number): T {
  return list[index] as T;
}

export function append<K, V>(groups: Map<K, V[]>, key: K, value: V): void {
  const group = groups.get(key);
  if (group) group.push(value);
  else groups.set(key, [value]);
}
