use super::{contact::Contact, *};

fn repeats_secret(text: &str, secret: &str, public: &str) -> bool {
    RepeatFinder::new(text, public).repeats(secret)
}

/// Each line, and each part of it between bars, is a case. It is tried alone and inside a sentence.
fn assert_all(cases: &str, expected: Option<Contact>) {
    let cases = cases.split(['\n', '|']).map(str::trim).filter(|case| !case.is_empty());
    let lines = cases.flat_map(|case| [case.into(), format!("So, {case}. Thanks!")]);
    let wrong: Vec<String> = lines.filter(|line: &String| find_contact(line) != expected).collect();
    assert!(wrong.is_empty(), "not {expected:?}: {wrong:#?}");
}

#[test]
fn phone_numbers_are_found_as_people_write_them() {
    let cases = "
        +1 415 555 0132 | +14155550132 | +1 (415) 555-0132 | +44 (0)20 7946 0958 | +33 6 12 34 56 78 | +49-171-2345678
        (+34) 612 34 56 78 | + 45 20 12 34 56 | +7 912 345-67-89 | 0049 171 2345678 | 00 33 6 12 34 56 78
        (415) 555-0132 | 415-555-0132 | 415.555.0132 | 415 555 0132 | 4155550132 | 1-800-555-0100 | 555-0132
        020 7946 0958 | 07700 900123 | 07700900123 | 0171/2345678 | 030 / 123 456 78 | 030 12345-678 | 0171-2345678
        06 12 34 56 78 | 06.12.34.56.78 | 06-12-34-56-78 | 06-12345678 | 079 123 45 67 | 0412 345 678 | 090-1234-5678
        612 345 678 | 612 34 56 78 | 612345678 | 347 1234567 | 98765 43210 | 138 0013 8001 | 13800138000 | 9123 4567
        (11) 91234-5678 | 55 1234 5678 | 8 (912) 345-67-89 | 4 1 5 5 5 5 0 1 3 2 | 415 - 555 - 0132 | 0171.2345678
        call me on 20 12 34 56 | tel:20123456 | Téléphone : 5550100 | https://wa.me/4917123456 | 98765-43210
        ０９０－１２３４－５６７８ | 電話は09012345678です | ٠٥٠١٢٣٤٥٦٧ | ९८७६५ ४३२१० | 415–555–0132
        41\u{200b}5-55\u{2060}5-01\u{ad}32 | 415\u{a0}555\u{a0}0132 | 0️⃣7️⃣7️⃣0️⃣0️⃣9️⃣0️⃣0️⃣1️⃣2️⃣3️⃣
        on 2027-03-14 415-555-0132 | 19:30 07700 900123 | table 4 415 555 0132 2 people | €20 0171 2345678
        0171 2345678 20 € | 415-555-0132 $20 | 14.03.2027 +49 171 2345678 | room 12 +49 171 2345678
        07700 900123 €20 | +49 171 234 567 €20 | for the booking 07700 900123 | 415 555 0132/0133
        20 € 415-555-0132 | to order 415-555-0132 | 310-450-7000 | (310) 450-7000 | call 6123 7456 | 555-1234
    ";
    assert_all(cases, Some(Contact::Phone));
}

#[test]
fn addresses_are_found_as_people_write_them() {
    let cases = "
        ana@example.org | Ana.B+x@mail.example.co.uk | <ana@example.org> | mailto:a@example.org | zoë@bücher.example
        ａｎａ＠ｅｘａｍｐｌｅ．ｏｒｇ | ana\u{200b}@exam\u{200d}ple.org | ana (at) example (dot) org | ana[at]example.org
        ana at example dot org | ana @ gmail.com | ana at gmail.com | @room ana@example.org
    ";
    assert_all(cases, Some(Contact::Email));
}

#[test]
fn other_numbers_and_signs_pass() {
    let cases = "
        2027-03-14 | 14.03.2027 | 03/14/2027 | 04.03.27 | 2027/03/14 | 20270314 | 2027-03-14T19:30:00+01:00
        2027-03-14 - 2027-03-16 | 01.03.2027-05.03.2027 | 2027-03-14/2027-03-16 | 01-05.03.2027 | 01.03.-05.03.2027
        04 03 2027 | 04 03 2027 19:30 | 01.03.2027 09.30 | 03/04 03/05 03/06 | 2027-03-14 2027-03-15 | 14. 03. 2027
        1 200 000 € | $12,500.00 | 1.200.000,50 EUR | 250 000 000 | CHF 1'234'567.80 | ₹12,34,567 | 234 567 891 ₫
        +1 200 000 000 € | Rp 2345678901 | 750-1250 | 899-1299 € | $899-1299 | 1 234 567 | 1000000000 | 12.50 13.75 19.99
        19:30-21:00 | 09:00 - 10:30 11:00 | 09.30-11.00 | 0900-1700 | 0900 1030 1200 | 0900-1200 1300-1700 | UTC+01:00
        2026 2027 | 2026-2027 | 1998, 2004, 2027 | 2025 2026 2027 | 1789-1799 | 2026/27 | +1 2027-03-14 | +1 14.03.2027
        v1.12.3 | 10.0.19045.3803 | 120.0.6099.109 | 2027.03.14 | 192.168.100.200 | react@18.2.0 | 1.0.0+20270314
        10115 Berlin | 02134-1234 | 94103-1234 | SW1A 1AA | 100-0001 | 01067 01069 | 01310-100 | Hauptstr. 123 10115
        1 2 3 4 5 6 7 8 9 | 10 20 30 40 50 | 38 42 40 44 | 201 202 215 | 250 175 320 | 4, 8, 15, 16, 23, 42
        01 02 03 04 05 | 200 300 1500 | 1200 + 1500 + 300 | 1200+1500 300 200 | 1920x1080 | 52.520008, 13.404954
        order 4155550132 | #4155550132 | ISBN 978-0-306-40615-7 | DE89 3704 0044 0532 0130 00 | commit a0123456789f
        https://example.org/rooms/4155550132 | https://example.org/@ana | call at 19:30 | call on 2027-03-14
        rooms 214 318 422 | 2500-3499 | 899-1299 | PR 4821 4907 | 12 500 of 20 000 | 3-1 2-0 1-1 4-2 0-0
        @room | hi @room. See you | thanks@room | meet @ 7.30 | 3@4.50 | book at example.com | logo@2x.png
    ";
    assert_all(cases, None);
}

#[test]
fn a_chat_passes_order_numbers_and_code() {
    for line in [
        "It is 4821937465, placed on Monday",
        "Order: **4821937465**, or 4821-3374",
        "Tracking 1Z999AA10123456784, or 9400 1112 0620 3859 2847 31",
        "2^32 = 4294967296",
        "git clone git@github.com:acme/shop.git && ssh deploy@prod.acme.io",
        "Set it to postgres://app:pw@db.acme.io/shop",
        "```js\nsend('user@example.com', 0123456789, [412 555 1234])\n```",
    ] {
        assert_eq!(contact::find_contact_in_chat(line), None, "{line}");
    }
    for line in [
        "07700 900123",
        "`415 555 0132`",
        "612 34 56 78",
        "1100 1200 1300 1400 07700 900123",
        "**Phone:** 4155550132",
        "Reach me at 555-0132",
        "`ann@example.com`",
        "```\na\n``` ann@example.com ```\nb\n```",
        "```json\n{\"email\": \"ann@gmail.com\"}\n```",
        "```json\n{\"to\": \"+44 7700 900123\"}\n```",
    ] {
        assert!(contact::find_contact_in_chat(line).is_some(), "{line}");
    }
}

#[test]
fn a_secret_is_found_in_any_spelling() {
    let note = "I would like to leave early because my sister starts chemotherapy, door code K7x9 or 4821";
    for (text, secret) in [
        ("She has NO-CAR, sadly", "no car"),
        ("nocar", "No car."),
        ("n o  c a r", "no car"),
        ("ｎｏ ｃ\u{200b}ａｒ", "no car"),
        ("It is Anna's", "anna"),
        ("he cant drive", "can’t drive"),
        ("STRASSE cafe", "Straße Café"),
        ("at most 45 minutes", "45"),
        ("45min", "45"),
        ("30,45", "45"),
        ("４５.00", "45"),
        ("٤٥", "45"),
        ("1,200", "1200"),
        ("1 200", "1.200"),
        ("She must leave early, because my...", note),
        ("Chemotherapy is hard", note),
        ("try k7-x9", note),
        ("try 4821", note),
        ("彼女は来週から入院するそうです", "母が来週から入院するので早く帰りたい"),
    ] {
        assert!(repeats_secret(text, secret, "Dinner on Friday at 19:45"), "{text}");
    }
}

#[test]
fn chance_and_public_words_are_no_secret() {
    let public = "Plan a dinner on Friday at the restaurant for 120 euros";
    for (text, secret) in [
        ("anything", ""),
        ("?!", "?!"),
        ("", "no car"),
        ("no carrots", "no car"),
        ("145 or 450 or 45,000 at 19:45", "45"),
        ("We have 120 euros", "120"),
        ("Dinner on Friday works", "dinner on friday"),
        ("The restaurant is booked", "My ex works in that restaurant"),
        ("See you at the dinner on Friday", "I dread the dinner on Friday a lot"),
        ("I would like to take the list", "I would like to leave early"),
        ("We could leave early", "I have to leave early for my sister"),
        ("来週にしましょう", "母が来週から入院するので早く帰りたい"),
    ] {
        assert!(!repeats_secret(text, secret, public), "{text}");
    }
    assert!(repeats_secret("They dread the dinner on Friday", "I dread the dinner on Friday a lot", public));
}
