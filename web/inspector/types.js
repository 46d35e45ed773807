// The API's shapes, as far as the inspector reads them. `/openapi.json` has them whole.

/**
 * @typedef {object} Assignment
 * @property {string} id
 * @property {string} root_id
 * @property {string | null} parent_id
 * @property {number} depth
 * @property {{kind: string, person: string, name?: string, fork?: string}} origin `fork` is the fork that this work comes from.
 * @property {Party} requester
 * @property {{bot: string, thread_id: string, thread_kind: string}} assignee
 * @property {string} mode
 * @property {string} brief
 * @property {string | null} done_when
 * @property {string} status
 * @property {string | null} outcome
 * @property {string | null} outcome_detail
 * @property {string} level
 * @property {string} level_source
 * @property {number} executions
 * @property {number} restarts
 * @property {string | null} question
 * @property {string | null} result
 * @property {{ok_tool_calls: number | null, errors: string[]} | null} evidence
 * @property {Usage | null} usage
 * @property {{kind: string, id: string, since: string, deadline: string | null} | null} waiting_on
 * @property {string | null} resource
 * @property {string | null} retry_of
 * @property {string | null} [fork_of] The step from which it was forked.
 * @property {string[]} cards
 * @property {string | null} question_id
 * @property {string[]} effects
 * @property {Record<string, string | number | boolean>} [metadata]
 * @property {{failed: number, waiting_on_person: number, uncertain_effects: number, usage: Usage | null}} [tree] In a listing.
 * @property {string} created_at
 * @property {string | null} ended_at
 * @property {string[]} [previews] The fields that hold only the start of their text.
 */

/**
 * @typedef {object} Usage
 * @property {number} input_tokens
 * @property {number} output_tokens
 * @property {number | null} cost
 * @property {string | null} currency
 * @property {number} [undercounted_calls]
 * @property {{cost: number, currency: string | null}[]} [other_costs]
 */

/**
 * @typedef {object} Step
 * @property {string} id
 * @property {string} assignment_id
 * @property {string} turn_id
 * @property {string} kind
 * @property {string} name
 * @property {string | null} key
 * @property {string} state
 * @property {boolean} outward
 * @property {string | null} effect_state
 * @property {boolean} interrupted
 * @property {boolean} [given]
 * @property {string} started_at
 * @property {string | null} ended_at
 * @property {number} started_seq
 * @property {number | null} ended_seq
 * @property {Usage | null} usage
 * @property {boolean} forkable
 */

/** @typedef {Step & {input: any, output: any, error: string | null, withheld: boolean, previous_id: string | null}} WholeStep */
/** @typedef {{allowed: boolean, why_not: string | null}} Availability */
/** @typedef {{id: string, severity: string, file: string, line: number | null, title: string, detail: string | null}} Finding */
/** @typedef {{kind: string, name?: string, bot?: string, routine?: string, unit_id?: string}} Party A requester or a speaker. */
/** @typedef {{seq: number, assignments: Assignment[]}} Tree */
/** @typedef {{seq: number, at: string} & Record<string, any>} Logged An event, whose other fields depend on its kind. */

/**
 * @typedef {object} CardContext
 * @property {Assignment["origin"]} origin
 * @property {Record<string, unknown> | null} metadata
 * @property {{brief: string, result: string | null}[]} [earlier]
 * @property {{bot: string, brief: string, reason: string | null}[]} requests
 * @property {string[]} follow_ups
 */

/**
 * @typedef {object} Card
 * @property {string} id
 * @property {string} assignment_id
 * @property {string} kind
 * @property {string} title
 * @property {unknown} [args]
 * @property {string[]} [choices]
 * @property {string} state
 * @property {string} raised_at
 * @property {boolean} [for_approvers]
 * @property {CardContext} [context] On a card for approvers, unless it was built from events.
 * @property {Party | null} [decided_by]
 * @property {{allow?: boolean, choice?: string, text?: string} | null} [decision]
 */

/**
 * @typedef {object} Effect
 * @property {string} id
 * @property {string} [assignment_id] A bot's has this and `bot`, and a unit's has `unit_id`.
 * @property {string} [bot]
 * @property {string} [unit_id]
 * @property {string | null} [hint]
 * @property {string} label
 * @property {unknown} args
 * @property {string} state
 * @property {string} begun_at
 * @property {string | null} [why]
 * @property {string | null} [settled_by]
 * @property {boolean} [was_uncertain] Added by the inspector, from the tree's events.
 */

/**
 * @typedef {object} Unit
 * @property {string} id
 * @property {string | null} plan_id
 * @property {string | null} name
 * @property {string[]} units
 * @property {string} title
 * @property {string} person
 * @property {string} forge
 * @property {string} repo
 * @property {string} base
 * @property {string | null} branch
 * @property {string} state
 * @property {string | null} ending
 * @property {string | null} why
 * @property {number | null} pr
 * @property {string | null} pr_url
 * @property {string | null} head
 * @property {string | null} approved_head
 * @property {number} rounds
 * @property {{name: string, state: string, url: string | null}[]} checks
 * @property {{calls: Effect[]} | null} current_effect
 * @property {{number: number, why: string} | null} wait
 * @property {{root_id: string, role: string}[]} runs
 * @property {{path: string, kept: string | null}[]} workspaces
 * @property {{by: string, outcome: string | null, why: string | null}[]} maintenance
 * @property {string | null} report
 * @property {string} created_at
 * @property {string | null} deadline
 * @property {{cards: (Card & {bot: string})[], held?: Assignment}} [run_waits] Added by the inspector, from the tree of its run.
 */

/**
 * @typedef {object} Bot
 * @property {string} id
 * @property {string | null} description
 * @property {boolean} chief
 * @property {number} slots
 * @property {number} running
 * @property {number} queued
 * @property {string | null} last_claim
 */

export {};
