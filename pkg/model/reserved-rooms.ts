/** The room that is reserved on all nodes, indexed for the rules that read it. */
import { type Amounts, Total } from './amounts.ts';
import { withDevices } from './assignment.ts';
import type { ReservedRoom } from './node.ts';
import type { Supply } from './supply.ts';

/** What the room's pod would be charged, but for the node's GPU model. */
export const chargeOfRoom = ({ shape, devices }: ReservedRoom): Amounts =>
  withDevices(((devices && shape.plain) || shape).charge, devices);

export class ReservedRooms {
  readonly all = new Set<ReservedRoom>();
  /** Those whose pods keep other pods at a distance. */
  readonly repelling = new Set<ReservedRoom>();
  /** Those with devices that other nodes reach too. */
  readonly remote = new Set<ReservedRoom>();
  /** As counted in: the node's model may have changed by the time that the room is counted out. */
  readonly #charges = new Map<ReservedRoom, Amounts>();

  /** Also keeps the room's node and job current. False if it was counted that way already. */
  count(room: ReservedRoom, sign: 1 | -1, supply: Supply): boolean {
    if (this.all.has(room) === sign > 0) return false;
    const { node, job, standIn, task = standIn, devices } = room;
    const sets = [this.all, node.reserved];
    if (task?.peers) sets.push(this.repelling);
    if (devices?.some((use) => use.remote)) sets.push(this.remote);
    for (const rooms of sets) sign > 0 ? rooms.add(room) : rooms.delete(room);
    const charge = this.#charges.get(room) ?? supply.onModel(node, chargeOfRoom(room));
    if (sign > 0) this.#charges.set(room, charge);
    else this.#charges.delete(room);
    job.reservedCharge = (job.reservedCharge ?? new Total()).add(charge, sign);
    return true;
  }
}
