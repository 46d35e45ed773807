//! Finds by trial which one of a request's parts a provider refuses, since its error seldom says.

#[derive(Debug, PartialEq)]
pub enum Culprit<T> {
    /// A request is refused with this suspect alone, and accepted with none.
    One(T),
    /// A request is refused with none of the suspects.
    Elsewhere,
    /// No suspect is refused alone. The cause may be the request's size, or may have passed.
    Unknown,
}

/// `is_refused` sends a request with only the suspects that it is given. A request with all of them has been refused, and
/// the last is the likeliest cause.
///
/// A refusal costs nothing, and the trials that are accepted add up to about one whole request.
pub async fn find_culprit<T: Clone, E>(
    suspects: &[T],
    mut is_refused: impl AsyncFnMut(&[T]) -> Result<bool, E>,
) -> Result<Culprit<T>, E> {
    let Some((likeliest, mut rest)) = suspects.split_last() else { return Ok(Culprit::Elsewhere) };
    if is_refused(&[]).await? {
        return Ok(Culprit::Elsewhere);
    }
    if is_refused(std::slice::from_ref(likeliest)).await? {
        return Ok(Culprit::One(likeliest.clone()));
    }
    while !rest.is_empty() {
        let (earlier, later) = rest.split_at(rest.len() / 2);
        rest = if is_refused(later).await? {
            later
        } else if !earlier.is_empty() && is_refused(earlier).await? {
            earlier
        } else {
            break;
        };
        if let [culprit] = rest {
            return Ok(Culprit::One(culprit.clone()));
        }
    }
    Ok(Culprit::Unknown)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn search(count: usize, refuses: impl Fn(&[usize]) -> bool) -> (Culprit<usize>, usize) {
        let mut trials = 0;
        let trial = async |shown: &[usize]| {
            trials += 1;
            Ok::<_, ()>(refuses(shown))
        };
        (find_culprit(&Vec::from_iter(0..count), trial).now_or_never().unwrap().unwrap(), trials)
    }

    #[test]
    fn only_what_is_refused_alone_is_blamed() {
        for (count, culprit) in (1..70).flat_map(|count| (0..count).map(move |culprit| (count, culprit))) {
            let (found, trials) = search(count, |shown| shown.contains(&culprit));
            assert!(found == Culprit::One(culprit) && trials <= 16, "{culprit} of {count}: {found:?} in {trials}");
        }
        assert_eq!(search(50, |shown| shown.contains(&49)).1, 2);
        assert_eq!(search(50, |_| true), (Culprit::Elsewhere, 1));
        assert_eq!(search(50, |shown| shown.len() > 3).0, Culprit::Unknown);
        assert_eq!(search(1, |_| false).0, Culprit::Unknown);
    }
}
