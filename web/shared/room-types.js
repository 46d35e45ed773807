// A room's state, as far as the pages read it. `schema/room-state.schema.json` has it whole.

/**
 * @typedef {object} Seat
 * @property {string} seat
 * @property {string} role
 * @property {string} label
 * @property {string} kind
 * @property {boolean} you
 * @property {boolean} outside
 * @property {boolean} signed
 * @property {string} state
 * @property {{tool: string, args: string} | null} busy
 */

/**
 * @typedef {object} Need
 * @property {string} id
 * @property {string} title
 * @property {string} kind
 * @property {string} detail
 * @property {string} status
 * @property {number} offers
 * @property {string | null} assignee
 * @property {string | null} result
 * @property {string} source
 */

/**
 * @typedef {object} Result
 * @property {string} id
 * @property {string} kind
 * @property {string} title
 * @property {string} by
 * @property {string} source
 * @property {any} data
 * @property {any[]} messages
 * @property {string | null} replaced_by
 */

/** @typedef {{kind: string, id: string, revision: number, summary: string}} Ask */
/** @typedef {{id: string, ask: string, why: string, messages: any[], status: string, source: string}} Question */
/** @typedef {{task_id: string, title: string, status: string, result: string | null, can_mark_done: boolean}} Task */

/**
 * @typedef {object} Mine
 * @property {Ask[]} asks
 * @property {Question[]} brief
 * @property {string | null} brief_closes
 * @property {{at: string, from: string, text: string}[]} feed
 * @property {Record<string, string>} for_you
 * @property {Task[]} tasks
 * @property {{kind: string, text: string}[]} inputs
 * @property {Record<string, number>} sets
 */

/**
 * @typedef {object} Talk
 * @property {boolean} open
 * @property {string[]} waiting_for
 * @property {{id: string, from: string, to: string, intent: string, text: string, source: string}[]} thread
 * @property {{seat: string, needs: string[]}[]} revised
 * @property {{whisper: string | null, listening: boolean}} mine
 */

/** @typedef {{id: string, at: string, seat: string | null, verb: string, label: string, state: string, source: string}} Activity */
/** @typedef {{id: string, agent: string, tool: string, args: string, status: string, result: string, ms: number, source: string}} Call */

/** @typedef {{id: string, label: string, state: string, values: string[] | null, count: number | null, compared: number}} PrivateSet */
/** @typedef {{id: string, seat: string, query: string, provider: string, count: number, first: string, ms: number | null, stopped: string | null}} Search */
/** @typedef {{goal: string, by: string, lead: string, turns: number, state: string, why: string | null}} Run */
/** @typedef {{id: string, unit: string, threshold: number}} Field */
/** @typedef {{id: string, label: string, base: "resource" | "device", fields: Field[], minutes: number | null}} Template */
/** What the server offers a room. @typedef {{services: string[], model: boolean, bots: string[], templates: Template[]}} Offers */

/**
 * @typedef {object} Device
 * @property {string} id
 * @property {string} label
 * @property {string} template
 * @property {string} state
 * @property {string} health
 * @property {string} owner
 * @property {string | null} seat
 * @property {boolean} mine
 * @property {boolean} can_approve
 * @property {{name: string, state: string}[]} stages
 * @property {string | null} error
 * @property {{id: string, title: string}[]} needs
 * @property {{passed: number, total: number} | null} attacks
 * @property {string | null} manifest
 * @property {Field[]} fields
 * @property {{start: string, end: string}[]} windows
 * @property {{field: string, value: number, unit: string, over: boolean, t: number}[] | null} reading
 * @property {{field: string, value: number}[]} readings
 * @property {{need: string, start: string, end: string, state: string} | null} hold
 */

/**
 * @typedef {object} ChatLine
 * @property {number} seq
 * @property {string} at
 * @property {"message" | "notice"} kind
 * @property {boolean} private
 * @property {string | null} seat
 * @property {string | null} name
 * @property {string} text
 * @property {string | null} html
 */

/**
 * @typedef {object} Room
 * @property {{lines: ChatLine[], present: string[], writing: string[]}} [chat] Only in a chat room.
 * @property {string} phase
 * @property {string} lights
 * @property {string} goal
 * @property {string | null} closes
 * @property {Seat[]} seats
 * @property {string | null} opener
 * @property {string | null} links_replaced
 * @property {Need[]} needs
 * @property {Result[]} results
 * @property {{id: string, label: string}[]} slots
 * @property {{slots: string[], compared: number, count_private: number | null} | null} common
 * @property {Record<string, {name: string, line: string, source: string}>} plan_notes
 * @property {Activity[]} activity
 * @property {Call[]} tools
 * @property {{id: string, at: string, seat: string | null, explain: string}[]} stops
 * @property {number} checked
 * @property {{from: string | null, text: string, moved: string[], untouched: number} | null} change
 * @property {{can: boolean, open_seats: number} | null} begin
 * @property {{calendars_shared: number | null, minutes: number, cost: string | null} | null} measured
 * @property {Talk} talk
 * @property {Mine} mine
 * @property {string | null} pack
 * @property {PrivateSet[]} [sets]
 * @property {Search[]} search
 * @property {Device[]} devices
 * @property {{turns: {seat: string, assignment_id: string, state: string}[], queue: string[], run: Run | null}} bots
 */

/**
 * @typedef {object} Plan
 * @property {string} id
 * @property {number} revision
 * @property {{need: string, seat: string, minutes: number}[]} assignments
 * @property {{total_minutes: number, heaviest_load: number}} scores
 * @property {string[]} votes
 * @property {boolean} chosen
 */

/** @typedef {{room: Room, plans: Plan[], cost_meter: {calls: number, by_currency: {spent: number, currency: string}[]}}} RoomState */
/** @typedef {{id: string, ref: string | null, person: string, seq: number, last_seq: number, state: RoomState}} Moment */

export {};
