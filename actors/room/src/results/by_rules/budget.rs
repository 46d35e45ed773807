//! A budget whose rows add up exactly: of money if any was named, else of the signed minutes.

use wardroom_goal::{
    amounts::MINUTES,
    facts::GoalFacts,
    money::{Money, NO_CURRENCY, format_price, minor_unit},
};
use wardroom_schema::room::{Amount, Budget, BudgetRow, Provenance, TimeRow};

use super::{MAX_RESULT_ENTRIES, ResultInputs, SignedTask, clip_field};

/// Splits `total` evenly in multiples of `coin`. The first shares get the spare coins, and the very first any fraction.
fn shares(total: u64, people: u64, coin: u64) -> impl Iterator<Item = u64> {
    let coins = total / coin;
    (0..people)
        .map(move |n| (coins / people + u64::from(n < coins % people)) * coin + if n == 0 { total % coin } else { 0 })
}

fn row(label: &str, amount: u64, who: Option<&str>, provenance: Provenance) -> BudgetRow {
    BudgetRow { label: clip_field(label), amount: Amount(amount), who: who.map(clip_field), provenance }
}

fn sum(rows: &[BudgetRow]) -> u64 {
    rows.iter().map(|row| row.amount.0).sum()
}

pub fn make(inputs: &ResultInputs, facts: &GoalFacts) -> Budget {
    let jobs = inputs.jobs.iter().take(MAX_RESULT_ENTRIES);
    let time = |job: &SignedTask| TimeRow {
        label: clip_field(&format!("{} ({})", job.need.title, job.who)),
        amount: job.minutes,
        provenance: Provenance::Offer,
        r#ref: job.commit,
    };
    let time: Vec<_> = jobs.clone().map(time).collect();
    let time_total = time.iter().fold(0, |total: u32, row| total.saturating_add(row.amount));
    let (currency, amount, rows, how) = if facts.money.is_empty() {
        let signed = |job: &SignedTask| {
            row(&job.need.title, Amount::whole(job.minutes.into()).0, Some(job.who), Provenance::Offer)
        };
        let rows: Vec<_> = jobs.map(signed).collect();
        (
            MINUTES,
            sum(&rows),
            rows,
            "No amount was named, so this counts time: the minutes that each person signed for.".into(),
        )
    } else {
        let (amount, rows, how) = money_budget(inputs, facts);
        (facts.currency(), amount, rows, how)
    };
    let total = Amount(sum(&rows));
    Budget {
        currency: currency.into(),
        amount: Amount(amount),
        rows,
        how_shared: clip_field(&how),
        time,
        time_total,
        suggested: Vec::new(),
        total,
    }
}

/// Why the counted total for an amount may be wrong, if there is reason to think so.
fn uncertainty(money: &Money, facts: &GoalFacts) -> Option<String> {
    let open = money
        .rate
        .filter(|rate| rate.payment_count(&facts.when).is_none())
        .map(|rate| format!("{}s", rate.unit.name()));
    let open = open.or((money.units == Some(1)).then(|| "them".into()));
    let price = money.describe(facts.currency());
    open.map(|what| format!("{price} is counted once, since the number of {what} is not clear"))
        .or(money.uncertainty.clone())
}

/// Returns the amount to spend or raise, the rows, and a description of how they are shared.
fn money_budget(inputs: &ResultInputs, facts: &GoalFacts) -> (u64, Vec<BudgetRow>, String) {
    let currency = facts.currency();
    let price = |amount| format_price(Amount(amount), currency);
    let coin = minor_unit(currency);
    let people = &inputs.people[..inputs.people.len().min(MAX_RESULT_ENTRIES - 1)];
    let seated = people.len().max(1) as u64;
    let heads = facts.head_count.map_or(seated, u64::from);
    let times = |money: &Money| {
        let count = if money.per_person { heads } else { money.units.unwrap_or(1) };
        count * money.rate.and_then(|rate| rate.payment_count(&facts.when)).unwrap_or(1)
    };
    // An amount that would overflow the sum is, like one in another currency, named but not added.
    let countable = |money: &&Money| {
        money.currency.is_none_or(|own| own == currency)
            && money.amount.0.saturating_mul(times(money)) <= Amount::MAX.0 / 50
    };
    let (counted, mut aside): (Vec<_>, Vec<_>) = facts.money.iter().partition(countable);
    let (mut wholes, mut costs): (Vec<_>, Vec<_>) = counted.into_iter().partition(|money| money.label.is_empty());
    wholes.sort_by_key(|money| (!money.is_fundraising, money.per_person));
    let whole = wholes.first().copied();
    aside.extend(wholes.iter().skip(1));
    let raising = whole.is_some_and(|whole| whole.is_fundraising);
    if raising {
        aside.append(&mut costs);
    } else if costs.iter().any(|cost| !cost.income) {
        aside.extend(costs.extract_if(.., |cost| cost.income));
    }

    let cost = |money: &&Money| {
        let label = if times(money) > 1 {
            format!("{} ({} × {})", money.label, times(money), price(money.amount.0))
        } else if money.units.is_some() {
            format!("{} (price of one)", money.label)
        } else if let Some(rate) = money.rate {
            format!("{} (one {})", money.label, rate.unit.name())
        } else {
            money.label.clone()
        };
        row(&label, money.amount.0 * times(money), None, money.origin)
    };
    let mut rows: Vec<_> = costs.iter().map(cost).collect();
    let spent = sum(&rows);
    let extras: u64 = costs.iter().filter(|cost| cost.extra).map(|cost| cost.amount.0 * times(cost)).sum();
    let amount = whole.map_or(spent, |whole| whole.amount.0 * times(whole) + extras);
    let origin = whole.map_or(Provenance::Goal, |whole| whole.origin);
    // A per-person price is split over the head count; any other amount over the people seated in the room.
    let payers =
        if whole.is_some_and(|whole| whole.per_person) || whole.is_none() && costs.iter().any(|cost| cost.per_person) {
            heads
        } else {
            seated
        };
    let total = amount.max(spent);
    let split: Vec<_> = shares(total, payers, coin).collect();
    let shared = raising || !facts.others_pay;
    if rows.is_empty() && shared {
        let label = if raising { "Share to raise" } else { "Share" };
        let named = if payers < seated { &[] } else { people };
        rows.extend(
            named.iter().zip(&split).map(|(who, share)| row(&format!("{label}: {who}"), *share, Some(who), origin)),
        );
        let others = payers - rows.len() as u64;
        if others > 0 {
            let label = if rows.is_empty() {
                format!("Shares of {others} people")
            } else {
                format!("Not in this room: {others} more")
            };
            rows.push(row(&label, total - sum(&rows), None, origin));
        }
    } else if amount > spent || rows.is_empty() {
        let label = match whole.filter(|whole| whole.per_person && spent == extras) {
            Some(whole) => format!("For each person ({} × {})", times(whole), price(whole.amount.0)),
            None => "Not yet allocated".into(),
        };
        rows.push(row(&label, amount - spent, None, origin));
    }

    let (largest, smallest) = (split[0], split[split.len() - 1]);
    let group = if heads == payers { format!("{payers} people") } else { format!("the {payers} people in this room") };
    let mut doubts: Vec<_> = whole.iter().chain(&costs).filter_map(|money| uncertainty(money, facts)).collect();
    if let Some(whole) = whole.filter(|whole| whole.per_person && spent > extras) {
        doubts.push(format!("other costs are taken out of the {}, and not added", whole.describe(currency)));
    }
    // The uncertainty comes first, so that no length limit can cut it off.
    let mut how: Vec<_> = doubts.iter().take(1).map(|doubt| format!("The total is not certain: {doubt}.")).collect();
    let verb = match () {
        _ if raising => "to raise",
        _ if doubts.is_empty() => "in all",
        _ => "is counted",
    };
    how.push(match payers {
        _ if !shared => format!("{} {verb}. It reads as money from others, so it is not split.", price(total)),
        1 => format!("{} {verb}, with one person in the room.", price(total)),
        _ if largest == smallest => {
            format!("{} {verb}, split evenly between {group}: {} each.", price(total), price(smallest))
        }
        _ => format!(
            "{} {verb}, split between {group}: {} or {} each, so that it adds up.",
            price(total),
            price(largest),
            price(smallest)
        ),
    });
    how.extend(doubts.iter().skip(1).map(|doubt| format!("Also, {doubt}.")));
    if spent > amount {
        how.push(format!("That is {} over the budget of {}.", price(spent - amount), price(amount)));
    }
    if heads != payers && !raising && doubts.is_empty() {
        let about = if total % (heads * coin) == 0 { "" } else { "about " };
        how.push(format!("For {heads} people it is {about}{} a head.", price(total / coin / heads * coin)));
    }
    let ticket = |money: &&Money| {
        raising && money.per_person && money.amount.0 > 0 && money.currency.is_none_or(|own| own == currency)
    };
    if let Some(ticket) = aside.iter().copied().find(ticket) {
        how.push(format!(
            "{} payments of {} would reach it.",
            amount.div_ceil(ticket.amount.0),
            price(ticket.amount.0)
        ));
    }
    if let Some(fee) = aside.iter().find(|money| money.income && facts.head_count.is_some() && countable(money)) {
        how.push(format!("{} would bring in {}.", fee.label, price(fee.amount.0 * heads)));
    }
    if !aside.is_empty() {
        let named: Vec<_> = aside.iter().map(|money| money.describe(currency)).collect();
        how.push(format!("Also named, and not added: {}.", named.join(", ")));
    }
    if currency == NO_CURRENCY {
        how.push("No currency was named.".into());
    }
    (amount, rows, how.join(" "))
}
