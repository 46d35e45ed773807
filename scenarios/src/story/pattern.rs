//! Comparing what a story expects with what was found. A pattern that would check nothing is itself a failure.

use serde_json::Value;

/// Checks `found` against the pattern `expected`. `path` names what is compared, for the message.
pub fn check(path: &str, expected: &Value, found: &Value) -> Result<(), String> {
    match (expected, found) {
        (Value::Object(fields), _) if fields.is_empty() => Err(format!("{path}: an empty table checks nothing")),
        (Value::Object(fields), Value::Object(actual)) => fields.iter().try_for_each(|(key, expected)| {
            let known = || actual.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
            let found = actual.get(key).ok_or_else(|| format!("{path} has no field `{key}`; it has {}", known()))?;
            check(&format!("{path}.{key}"), expected, found)
        }),
        (Value::Object(tests), Value::String(_) | Value::Array(_) | Value::Number(_)) => {
            tests.iter().try_for_each(|(test, operand)| {
                let holds = holds(test, operand, found).map_err(|why| format!("{path}: {why}"))?;
                if holds { Ok(()) } else { Err(format!("{path}: expected {test} = {operand}, found {found}")) }
            })
        }
        (Value::Array(items), Value::Array(actual)) if items.len() == actual.len() => {
            let mut pairs = items.iter().zip(actual).enumerate();
            pairs.try_for_each(|(at, (expected, found))| check(&format!("{path}[{at}]"), expected, found))
        }
        // TOML has no null.
        (Value::Bool(false), Value::Null) => Ok(()),
        _ if expected == found => Ok(()),
        _ => Err(format!("{path}: expected {expected}, found {found}")),
    }
}

fn holds(test: &str, operand: &Value, found: &Value) -> Result<bool, String> {
    let operands = operand.as_array().map_or(std::slice::from_ref(operand), Vec::as_slice);
    if operands.is_empty() {
        return Err(format!("an empty `{test}` checks nothing"));
    }
    let texts = || {
        let texts = operands.iter().map(|text| text.as_str().filter(|text| !text.is_empty()));
        texts.collect::<Option<Vec<_>>>().ok_or(format!("`{test}` takes texts that are not empty"))
    };
    Ok(match (test, found) {
        ("starts", Value::String(text)) => text.starts_with(&texts()?.concat()),
        ("lacks", Value::String(text)) => !texts()?.iter().any(|part| text.contains(part)),
        ("has", Value::String(text)) => {
            texts()?.iter().try_fold(text.as_str(), |rest, part| Some(rest.split_once(part)?.1)).is_some()
        }
        ("has", Value::Array(items)) => {
            let mut items = items.iter();
            operands.iter().all(|expected| items.any(|item| check("", expected, item).is_ok()))
        }
        ("count", Value::Array(items)) if operand.is_object() => check("", operand, &items.len().into()).is_ok(),
        ("count", Value::Array(items)) => *operand == items.len(),
        ("all" | "last", Value::Array(items)) if items.is_empty() => false,
        ("all", Value::Array(items)) => {
            items.iter().try_for_each(|item| check("each", operand, item)).map(|()| true)?
        }
        ("last", Value::Array(items)) => check("the last", operand, &items[items.len() - 1]).map(|()| true)?,
        ("lacks", Value::Array(items)) => {
            // A misspelt field would fit nothing, and so pass.
            let mut fields = operands.iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
            let unknown = fields.find(|field| !items.is_empty() && items.iter().all(|item| item.get(field).is_none()));
            if let Some(field) = unknown {
                return Err(format!("no entry has a field `{field}`"));
            }
            !operands.iter().any(|unwanted| items.iter().any(|item| check("", unwanted, item).is_ok()))
        }
        ("not", Value::String(text)) => !texts()?.contains(&text.as_str()),
        ("above", Value::Number(number)) => number.as_f64() > Some(operand.as_f64().ok_or("`above` takes a number")?),
        _ => {
            return Err(format!(
                "`{test}` is no test here; a text takes starts, has, lacks or not, a number above, \
                 and a list has, lacks, all, last or count"
            ));
        }
    })
}
