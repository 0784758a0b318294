// The decider: what can happen to a reservation. It knows nothing of the database.
import { z } from 'zod';

export const schemas = {
  Booked: z.object({ guest: z.email(), arrival: z.iso.date(), cents: z.int().positive() }),
  Paid: z.object({ cents: z.int().positive() }),
  CheckedIn: z.object({}),
  Cancelled: z.object({}),
};
type Data<T extends keyof typeof schemas> = z.infer<(typeof schemas)[T]>;
export type Event = {
  [T in keyof typeof schemas]: { type: T; data: Data<T> };
}[keyof typeof schemas];

export type Command =
  | { type: 'book'; data: Data<'Booked'> }
  | { type: 'pay'; data: Data<'Paid'> }
  | { type: 'checkIn' }
  | { type: 'cancel' };

export type State = { status: 'new' | 'booked' | 'checkedIn' | 'cancelled'; centsDue: number };
export const initial: State = { status: 'new', centsDue: 0 };

/** Raise it when State or evolve changes, so that older snapshots are passed over. */
export const revision = 1;

export class Refused extends Error {}

export function decide(command: Command, { status, centsDue }: State): Event[] {
  if (status !== (command.type === 'book' ? 'new' : 'booked')) {
    throw new Refused(`The reservation is ${status}.`);
  }
  switch (command.type) {
    case 'book':
      return [{ type: 'Booked', data: command.data }];
    case 'pay':
      if (command.data.cents > centsDue) throw new Refused(`Only ${centsDue} cents are due.`);
      return [{ type: 'Paid', data: command.data }];
    case 'checkIn':
      if (centsDue > 0) throw new Refused(`${centsDue} cents are still due.`);
      return [{ type: 'CheckedIn', data: {} }];
    case 'cancel':
      return [{ type: 'Cancelled', data: {} }];
  }
}

export function evolve(state: State, event: Event): State {
  switch (event.type) {
    case 'Booked':
      return { status: 'booked', centsDue: event.data.cents };
    case 'Paid':
      return { ...state, centsDue: state.centsDue - event.data.cents };
    case 'CheckedIn':
      return { ...state, status: 'checkedIn' };
    case 'Cancelled':
      return { status: 'cancelled', centsDue: 0 };
  }
}
