//! Finds by trial which one of a request's parts a provider refuses, since its error seldom says.

#[derive(Debug, PartialEq)]
pub enum Culprit<T> {
    /// A request is refused with this suspect alone, and accepted once that is blanked.
    One(T),
    /// A request is refused with none of the suspects.
    Elsewhere,
    /// No suspect is refused alone. The cause may be the request's size, or may have passed.
    Unknown,
}

/// What a trial request holds of the suspects.
pub struct Trial<'a, T> {
    pub shown: &'a [T],
    /// A suspect that keeps its place in the request, with a note for its content.
    pub blanked: Option<&'a T>,
}

/// A request with all of `suspects` has been refused, and the last is the likeliest cause.
///
/// A refusal costs nothing, and the trials that are accepted add up to about one whole request.
pub async fn find_culprit<T: Clone, E>(
    suspects: &[T],
    mut is_refused: impl AsyncFnMut(Trial<'_, T>) -> Result<bool, E>,
) -> Result<Culprit<T>, E> {
    let only = |shown| Trial { shown, blanked: None };
    if suspects.is_empty() || is_refused(only(&[])).await? {
        return Ok(Culprit::Elsewhere);
    }
    let (mut earlier, mut later) = suspects.split_at(suspects.len() - 1);
    let culprit = loop {
        let refused = if is_refused(only(later)).await? {
            later
        } else if !earlier.is_empty() && is_refused(only(earlier)).await? {
            earlier
        } else {
            return Ok(Culprit::Unknown);
        };
        if let [_] = refused {
            break refused;
        }
        (earlier, later) = refused.split_at(refused.len() / 2);
    };
    // The first trial proves that blanking helps, and the second that the refusals are no chance.
    let is_proven =
        !is_refused(Trial { shown: &[], blanked: culprit.first() }).await? && is_refused(only(culprit)).await?;
    Ok(if is_proven { Culprit::One(culprit[0].clone()) } else { Culprit::Unknown })
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn search(count: usize, refuses: impl Fn(&[usize]) -> bool) -> (Culprit<usize>, usize) {
        let mut trials = 0;
        let trial = async |Trial { shown, .. }: Trial<usize>| {
            trials += 1;
            Ok::<_, ()>(refuses(shown))
        };
        (find_culprit(&Vec::from_iter(0..count), trial).now_or_never().unwrap().unwrap(), trials)
    }

    #[test]
    fn only_what_is_refused_alone_is_blamed() {
        for (count, culprit) in (1..70).flat_map(|count| (0..count).map(move |culprit| (count, culprit))) {
            let (found, trials) = search(count, |shown| shown.contains(&culprit));
            assert!(found == Culprit::One(culprit) && trials <= 19, "{culprit} of {count}: {found:?} in {trials}");
        }
        assert_eq!(search(50, |shown| shown.contains(&49)).1, 4);
        assert_eq!(search(50, |_| true), (Culprit::Elsewhere, 1));
        assert_eq!(search(50, |shown| shown.len() > 3).0, Culprit::Unknown);
        assert_eq!(search(1, |_| false).0, Culprit::Unknown);
    }
}
