/** Keeps the things in one column apart, in their order, moving each as little as possible. */

export interface Slot {
  y: number;
  above: number;
  below: number;
}

const GAP = 8;

export function stack(slots: Slot[]): void {
  // Neighbours that would overlap are pooled, and the pool goes to the mean of its members' wishes.
  const pools: { sum: number; members: [Slot, number][] }[] = [];
  let offset = 0;
  for (const slot of slots) {
    offset += slot.above;
    let pool = { sum: slot.y - offset, members: [[slot, offset]] as [Slot, number][] };
    offset += slot.below + GAP;
    for (let last = pools.at(-1); last && mean(last) > mean(pool); last = pools.at(-1)) {
      pools.pop();
      last.sum += pool.sum;
      for (const member of pool.members) last.members.push(member);
      pool = last;
    }
    pools.push(pool);
  }
  for (const pool of pools) {
    for (const [slot, distance] of pool.members) slot.y = Math.round(mean(pool) + distance);
  }
}

const mean = (pool: { sum: number; members: unknown[] }) => pool.sum / pool.members.length;
