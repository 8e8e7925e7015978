import type { Schemas } from '../api/client'
import { runOf, type FollowedRun } from '../runs/follow'

/** A message of the user's and what answered it. */
export interface Turn {
  key: string
  prompt?: Pick<Schemas['MessageInfo'], 'content' | 'files'>
  run?: FollowedRun
  /** The answer as it is stored, for when there is no run to replay, as in an imported conversation. */
  stored: string[]
}

/** Groups messages, oldest first. A run belongs to the last turn that names it. */
export function turnsOf(messages: Schemas['MessageInfo'][], knownRuns: Map<string, FollowedRun>): Turn[] {
  const turns: Turn[] = []
  const turnOfRun = new Map<string, Turn>()
  for (const message of messages) {
    if (message.role === 'user') turns.push({ key: message.id, prompt: message, stored: [] })
    if (!turns.length) turns.push({ key: message.id, stored: [] })
    const turn = turns.at(-1)!
    if (message.role === 'assistant') turn.stored.push(message.content)
    if (message.run_id) turnOfRun.set(message.run_id, turn)
  }
  for (const [id, turn] of turnOfRun) {
    Object.assign(turn, { key: id, run: knownRuns.get(id) ?? runOf(id) })
  }
  return turns
}
