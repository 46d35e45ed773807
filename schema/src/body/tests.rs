use serde_json::json;

use super::*;
use crate::runtime::NewCard;

fn card(title: &str, args: Value) -> NewCard {
    serde_json::from_value(json!({"kind": "question", "title": title, "args": args})).unwrap()
}

fn stored(mut card: NewCard) -> NewCard {
    card.title.store_if_long(&"ann".into());
    card.args.store_if_long(&"ann".into());
    card
}

#[test]
fn filling_references_gives_back_the_very_bytes() {
    let args = serde_json::from_str(&format!(r#"{{"n": 1{}.50, "s": "é\u0001"}}"#, "0".repeat(3000))).unwrap();
    let whole = card(&"\"\t\0é\\".repeat(1000), args);
    let (json, references) = stored_json(&stored(whole.clone()));
    assert!(json.len() < 300 && references.len() == 2, "{json}");
    let content = |wanted: &BodyRef| references.iter().find(|own| *own == wanted).and_then(BodyRef::unsaved_content);
    let filled = fill_references(&json, |reference| content(reference).ok_or(()));
    assert_eq!(filled.as_ref().map(String::len), Ok(whole_length(&json)));
    assert_eq!(filled, Ok(serde_json::to_string(&whole).unwrap()));
    assert_eq!(from_stored_json::<NewCard>(&json).unwrap(), stored(whole));
}

#[test]
fn a_user_cannot_write_a_reference() {
    let secret = Body::new(&"bob".into(), Text::from("x".repeat(3000)));
    let (reference, _) = stored_json(&secret);
    assert!(serde_json::from_str::<Body>(&reference).is_err());

    // Beside a real reference, arguments that imitate one are still the user's own.
    let forged: Value = serde_json::from_str(&reference).unwrap();
    let (json, references) = stored_json(&stored(card(&"y".repeat(3000), forged.clone())));
    let Body::Stored(args) = from_stored_json::<NewCard>(&json).unwrap().args else { panic!("{json}") };
    assert_eq!(args, references[1]);
    assert_eq!(references[1].unsaved_content().unwrap().json, forged.to_string());
}

#[test]
fn a_reference_never_reaches_plain_json() {
    assert!(serde_json::to_value(Body::new(&"ann".into(), Text::from("x".repeat(3000)))).is_err());
    assert!(serde_json::to_value(ComposedText::from(Paragraph::from("words"))).is_err());
}

#[test]
fn two_people_never_share_a_body() {
    let of = |person: &str| Body::new(&person.into(), Text::from("x".repeat(3000)));
    assert!(of("ann") == of("ann") && of("ann") != of("bob"));
}

#[test]
fn the_limit_is_on_json_so_that_escapes_count() {
    let is_stored = |text: String| Body::new(&"ann".into(), Text::from(text)).stored_bytes() > 0;
    assert!(!is_stored("x".repeat(MAX_INLINE_BYTES - 2)) && is_stored("x".repeat(MAX_INLINE_BYTES - 1)));
    assert!(
        is_stored("\u{1}".repeat(MAX_SURELY_SHORT_BYTES + 1)) && !is_stored("\u{1}".repeat(MAX_SURELY_SHORT_BYTES))
    );
}

#[test]
fn a_text_past_its_budget_cuts_each_body_to_an_equal_share() {
    let quote = |letter: &str| Paragraph::from(&Body::new(&"ann".into(), Text::from(letter.repeat(5000))));
    let text = ComposedText::Paragraphs([quote("a"), "note".into(), quote("b")].into());
    assert_eq!(text.within(20_000), text);
    let ComposedText::Paragraphs(cut) = text.within(4000) else { panic!() };
    assert!(matches!(cut[2].parts[..], [ParagraphPart::Quote(_, Excerpt::AtMost(2000))]), "{cut:?}");
}
