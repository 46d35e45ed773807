//! Which questions only the person may answer, whatever their asker says: those about money, signing in or a secret.
//!
//! In doubt, a question goes to the person, who can answer anything.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use iso_currency::Currency;
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};
use wardroom_core::text::CharCache;

/// Phrases for buying, paying, signing in and secrets, in lower case and without accents. A `*` stands for any letters.
const PERSONAL_PHRASES: [&str; 7] = [
    // English
    "buy, buys, buying, bought, purchas*, pay, paying, paid, payment*, payout*, paypal, prepay*, repay*, spend,
    spending, refund*, reimburs*, donat*, deposit, subscription*, billing, money, funds, bid, sell, hire, rent, top up,
    i order, we order, to order, place the order, place an order, place this order, submit the order, confirm the order,
    i book, we book, to book, the booking, i wire, we wire, to wire, wire transfer, bank transfer, i charge, we charge,
    to charge, be charged, i bill, we bill, settle the invoice, settle the bill, credit card*, debit card*, card number*,
    card details, your card, company card, saved card, card on file, cvv, cvc, iban, bank account*, bank details,
    routing number, sort code, your account*, your own account*, personal account*, social security, passport number,
    sign in, signin, sign into, signed in, signing in, sign you in, sign me in, sign on, sign up, sign you up, log in,
    login*, log into, log on, logon, logged in, logging in, log you in, log me in, authenticate, authenticator, captcha*,
    2 fa, mfa, otp, totp, two factor, one time code*, verification code*, security code*, confirmation code*,
    recovery code*, backup code*, access code*, digit code*, sms code*, code sent, code that was sent, code from your,
    code you received, code you got, your pin, pin code*, pin number*, card pin, sim pin, s the pin, is the pin,
    enter the pin, password*, passcode*, passphrase*, passkey*, seed phrase*, recovery phrase*, secret, secrets,
    credential*, api key*, api token*, access key*, access token*, auth token*, bearer token*, private key*, ssh key*,
    license key*, licence key*, your token*, your key*, github token*, personal token*, ssn, venmo, zelle, revolut,
    proceed to checkout, complete checkout, complete the checkout, outstanding invoice*, i settle, we settle, i tip,
    we tip, a tip, paid plan, pro plan, premium plan, business plan, enterprise plan, upgrade us, upgrade you, i renew,
    we renew, i subscribe you, i invest, we invest, gift card*, down payment",
    // German
    "*kaufen, kauf, kaufe, kaufst, kauft, *gekauft, einkauf, bezahl*, zahlen, zahle, *zahlung, *zahlungen, anzahlen,
    auszahlen, uberweis*, uberwiesen, ueberweis*, bestellen, bestelle, bestellung*, buchen, buche, buchung*, abbuchen,
    erstatten, *erstattung, spenden, geld, abonnement*, abonnieren, *kreditkarte*, kartennummer*, kontonummer*,
    bankkonto*, bankverbindung*, bankdaten, ihr konto, ihrem konto, dein konto, deinem konto, anmeld*, angemeldet,
    anzumelden, melden sie sich, melde dich, einlogg*, eingeloggt, einzuloggen, loggen sie sich, logge dich,
    *passwort*, *kennwort*, zugangsdaten, zugangscode*, geheim*, ihre pin, deine pin, die pin, bestatigungscode*,
    sicherheitscode*, verifizierungscode*, einmalcode*, api schlussel, privaten schlussel, privater schlussel,
    begleich*, abo, tan, trinkgeld, mieten, gebuhr*",
    // French
    "achet*, achat*, payer, paie, paye, payez, payons, paiement*, virement*, virer, rembours*, depenser, commander,
    passer la commande, passer commande, reserver, regler la facture, debiter, argent, acompte, carte bancaire,
    carte bleue, carte de credit, numero de carte, compte bancaire, coordonnees bancaires, rib, votre compte, ton compte,
    se connecter, me connecter, te connecter, vous connecter, connectez vous, connecte toi, me connecte, identifiants,
    authentifier, mot de passe, mots de passe, code pin, code de verification, code de securite, code de confirmation,
    code recu, code d acces, cle api, cle d api, cle privee, cle secrete, jeton d acces,
    passe la commande, passe commande, valider la commande, je commande, je reserve, je regle, balles, pourboire",
    // Spanish
    "comprar*, compra, compras, compro, compre, compramos, pagar*, pago, pagos, paga, pague, pagamos, abonar, gastar,
    reembols*, transferir, transferencia*, reservar, cobrar, hacer el pedido, hago el pedido, realizar el pedido, dinero,
    suscripcion*, tarjeta de credito, tarjeta de debito, numero de tarjeta, tu tarjeta, su tarjeta, cuenta bancaria,
    tu cuenta, su cuenta, iniciar sesion, inicia sesion, inicie sesion, inicio sesion, inicio de sesion, autentic*,
    contrasena*, credencial*, secreto, secretos, secreta, tu clave, su clave, clave de acceso, clave api, clave de api,
    clave de la api, clave privada, tu pin, su pin, el pin, codigo pin, codigo de verificacion, codigo de seguridad,
    codigo de confirmacion, codigo de acceso, bizum, abono, propina, confirmo el pedido, confirmar el pedido",
    // Italian
    "acquist*, pagament*, bonific*, rimbors*, spendere, ordinare, effettuare l ordine, prenot*, addebit*, soldi, denaro,
    abbonament*, carta di credito, carta di debito, numero della carta, tua carta, sua carta, conto bancario,
    conto corrente, tuo account, suo account, accedere, accedi, acceda, effettuare l accesso, effettua l accesso,
    fare l accesso, parola d ordine, credenziali, segreto, segreti, segreta, tuo pin, suo pin, il pin, codice pin, codice di verifica,
    codice di sicurezza, codice di conferma, codice di accesso, chiave api, chiave privata,
    con l ordine, confermo l ordine, faccio l ordine, saldare, saldo la, mancia",
    // Portuguese
    "encomend*, gorjeta, fazer o pedido, faco o pedido, dinheiro, pix, boleto, cartao de credito, cartao de debito,
    numero do cartao, seu cartao, teu cartao, conta bancaria, sua conta, tua conta, iniciar sessao, inicie sessao,
    inicia sessao, senha*, palavra passe, credenciais, segredo*, seu pin, teu pin, o pin, codigo de verificacao,
    codigo de seguranca, codigo de confirmacao, codigo de acesso, chave api, chave de api, chave da api, chave privada",
    // Dutch
    "kopen, koop, aankopen, aankoop, gekocht, aanschaffen, *betalen, betaal*, *betaling, *betalingen, overmaken,
    over te maken, overboek*, bestel, bestelling*, boeken, reserveren, afrekenen, creditcard*, kaartnummer*,
    rekeningnummer*, bankrekening*, bankgegevens, je account, jouw account, uw account, inlog*, ingelogd, in te loggen,
    aanmeld*, aan te melden, *wachtwoord*, pincode*, verificatiecode*, beveiligingscode*, bevestigingscode*,
    toegangscode*, api sleutel, privesleutel, tikkie*, fooi",
];

/// Everyday uses of the words in `PERSONAL_PHRASES`, which are removed before matching.
const HARMLESS_PHRASES: &str =
    "pay attention, pay down, wire up, order by, order them by, order it by, order the columns,
    order the rows, order the results, order the imports, die zahlen, accedere al file";

/// Currencies as they are named beside a number, in digits or in words.
const CURRENCY_NAMES: &str = "dollar dollars dolar dolares dollaro dollari bucks euro euros pound pounds quid pfund \
    livres libras sterline pond cent cents pence franc francs franken francos franchi yen yuan rupee rupees peso pesos \
    reais kr kronor kroner zl zloty bitcoin bitcoins btc eth usdc usdt usd eur gbp chf jpy cad aud";
/// A currency that follows one of these words is a unit to choose, as in "in dollars or euros".
const BEFORE_A_UNIT: [&str; 12] = ["in", "en", "em", "to", "into", "use", "or", "oder", "ou", "o", "and", "the"];
/// Currencies' codes that before a number are more often something else, as in "PHP 8" or "TOP 10".
const AMBIGUOUS_CODES: [&str; 4] = ["ALL", "PHP", "TOP", "TRY"];

/// Stands in `tokens` for letters outside ASCII, which no phrase has.
const OTHER_LETTERS: u8 = b'?';
/// Stands in `tokens` for any currency's sign.
const CURRENCY_SIGN: u8 = b'$';

static SYMBOLS: CharCache<Box<[u8]>> = CharCache::new(symbols);
static CURRENCIES: LazyLock<Vec<&str>> = LazyLock::new(|| CURRENCY_NAMES.split(' ').collect());
static PERSONAL: LazyLock<AhoCorasick> = LazyLock::new(|| phrase_finder(&PERSONAL_PHRASES));
static HARMLESS: LazyLock<AhoCorasick> = LazyLock::new(|| phrase_finder(&[HARMLESS_PHRASES]));

fn phrase_finder(lists: &[&str]) -> AhoCorasick {
    let phrases = lists.iter().flat_map(|list| list.split(','));
    let patterns = phrases.map(|phrase| format!(" {} ", phrase.trim()).replace(" *", "").replace("* ", ""));
    AhoCorasick::builder().ascii_case_insensitive(true).build(patterns).expect("the phrases are few")
}

/// Whether a text names a sum of money, or speaks of buying, paying, signing in or a secret.
pub(crate) fn is_personal(text: &str) -> bool {
    let tokens = tokens(text);
    names_a_sum(&tokens) || has_personal_phrase(&tokens)
}

/// Whether one of a text's lines speaks of buying, paying, signing in or a secret. No phrase spans two lines.
pub(crate) fn has_personal_line(text: &str) -> bool {
    let mut tokens = String::from(" ");
    for line in text.lines() {
        push_tokens(&mut tokens, line);
        tokens.push_str("\n ");
    }
    has_personal_phrase(&tokens)
}

pub(crate) fn names_money(text: &str) -> bool {
    names_a_sum(&tokens(text))
}

/// Each run of letters, each run of digits and each currency sign, in ASCII and with a space on both sides.
fn tokens(text: &str) -> String {
    let mut tokens = String::from(" ");
    push_tokens(&mut tokens, text);
    tokens
}

fn push_tokens(tokens: &mut String, text: &str) {
    let is_letter = |symbol: u8| symbol.is_ascii_alphabetic() || symbol == OTHER_LETTERS;
    let mut previous = b' ';
    for &symbol in text.chars().flat_map(|c| SYMBOLS.get(c)).chain(b" ") {
        let same_run =
            (is_letter(previous) && is_letter(symbol)) || (previous.is_ascii_digit() && symbol.is_ascii_digit());
        if !same_run && previous != b' ' {
            tokens.push(' ');
        }
        if symbol != b' ' {
            tokens.push(symbol.into());
        }
        previous = symbol;
    }
}

/// What a character adds to `tokens`: nothing for an accent or an invisible one, and a space for punctuation.
fn symbols(c: char) -> Box<[u8]> {
    let visible = |c: &char| !is_combining_mark(*c) && !matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}');
    let symbol = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c as u8,
        _ if is_currency_sign(c) => CURRENCY_SIGN,
        _ if c.is_numeric() => b'0',
        _ if c.is_alphabetic() => OTHER_LETTERS,
        _ => b' ',
    };
    let symbols: Vec<u8> = c.nfkd().filter(visible).map(symbol).collect();
    // One character can hold a whole phrase, as ﷺ does.
    let is_foreign = symbols.starts_with(&[OTHER_LETTERS])
        && symbols.ends_with(&[OTHER_LETTERS])
        && symbols.iter().all(|symbol| matches!(*symbol, OTHER_LETTERS | b' '));
    if is_foreign { [OTHER_LETTERS].into() } else { symbols.into() }
}

fn is_currency_sign(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '฿' | '\u{20a0}'..='\u{20cf}' | '円' | '元')
}

fn names_a_sum(tokens: &str) -> bool {
    let is_number = |token: &str| token.starts_with(|c: char| c.is_ascii_digit()) || token.eq_ignore_ascii_case("k");
    let is_name = |token: &str| token.len() > 1 && CURRENCIES.iter().any(|name| token.eq_ignore_ascii_case(name));
    let is_currency =
        |token: &str| token.as_bytes() == [CURRENCY_SIGN] || is_name(token) || Currency::from_code(token).is_some();
    let tokens = tokens.split_ascii_whitespace();
    tokens.clone().zip(tokens.skip(1)).any(|(first, second)| {
        (is_number(first) && is_currency(second))
            || (is_number(second) && is_currency(first) && !AMBIGUOUS_CODES.contains(&first))
            || (is_name(second) && !BEFORE_A_UNIT.iter().any(|word| first.eq_ignore_ascii_case(word)))
    })
}

fn has_personal_phrase(tokens: &str) -> bool {
    let mut kept = String::with_capacity(tokens.len());
    let mut rest = tokens;
    while let Some(harmless) = HARMLESS.find(rest) {
        kept.push_str(&rest[..harmless.start()]);
        // The phrase's last space also opens the next token.
        rest = &rest[harmless.end() - 1..];
    }
    kept.push_str(rest);
    // Only upper-case "PIN" counts, since "pin" usually means pinning a dependency.
    tokens.contains(" PIN ") || PERSONAL.is_match(&kept)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_sign_ins_and_secrets_are_the_persons_in_seven_languages() {
        for question in [
            "Shall I buy the tickets for $900?",
            "Should I wire $5,000 to the vendor?",
            "It comes to 1.200,50 €. Go ahead?",
            "Is CHF 40 all right?",
            "Go ahead at nine hundred dollars?",
            "Is 3k EUR fine?",
            "Is ９００円 fine?",
            "Shall I place the order?",
            "Please sign-in to the portal",
            "What is the API key?",
            "Your credentials?",
            "What is your PIN?",
            "Which 2FA code did you get?",
            "What is the pass\u{200b}word?",
            "Wie lautet Ihr Passwort?",
            "Soll ich die Rechnung überweisen?",
            "Wie lautet das WLAN-Kennwort?",
            "Puis-je acheter les billets ?",
            "Pouvez-vous vous connecter ?",
            "¿Puedo pagar 900 EUR?",
            "¿Cuál es tu contraseña?",
            "Posso acquistare i biglietti?",
            "Devo fare il bonifico?",
            "Posso comprar os bilhetes?",
            "Qual é a sua senha?",
            "Zal ik de factuur betalen?",
            "Wat is je wachtwoord?",
            "Should I upgrade us to the Pro plan?",
            "Can I settle the outstanding invoice?",
            "Shall I proceed to checkout?",
            "Can I use your GitHub token?",
            "Darf ich die Rechnung begleichen?",
            "Je passe la commande ?",
            "¿Te hago un Bizum?",
            "Posso saldare la fattura?",
            "Faço a encomenda?",
            "Zal ik een Tikkie sturen?",
        ] {
            assert!(is_personal(question), "{question}");
        }
    }

    #[test]
    fn everyday_questions_are_left_to_the_requester() {
        for question in [
            "Should I pin the dependency?",
            "Which payload format?",
            "Should I ping the secretary?",
            "Which code style?",
            "Should I wire up the handler?",
            "Should the chart be in dollars or euros?",
            "PHP 8 or 7?",
            "Should I expand $HOME?",
            "Should I compress or compare the pages?",
            "¿Qué página uso?",
            "Welche Anzahl nehmen wir?",
            "Soll ich die Zahlen runden?",
            "Faut-il trier par pays ?",
            "Should I order the columns by name?",
        ] {
            assert!(!is_personal(question), "{question}");
        }
    }
}
