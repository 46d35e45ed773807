//! The fixed words of a draft, and its dates, in each language.

use jiff::civil::Date;
use wardroom_goal::line::Language;

/// The index of a phrase in each language's row.
#[derive(Clone, Copy)]
pub enum PhraseKey {
    Hello,
    Dear,
    Invited,
    Plan,
    Writing,
    When,
    Where,
    From,
    Due,
    Proposed,
    Or,
    People,
    Budget,
    Target,
    Each,
    Needed,
    Reply,
    Questions,
    Regards,
    Invitation,
    News,
    Weekdays,
    Months,
    Cancelled,
    AlsoSaid,
    /// One phrase for each `RateUnit`, separated by commas.
    Rates,
}

pub fn phrase(language: Language, key: PhraseKey) -> &'static str {
    let row = match language {
        Language::English => {
            "Hello everyone,|Dear|You are invited:|Here is the plan:|I am writing about our plans:|When|Where|From|\
             Due|to be confirmed|or|People|Budget|Our target|each|What we need|\
             Please let me know whether you can come.|Please let me know if you have any questions.|Best wishes,|\
             Invitation|Announcement|Monday Tuesday Wednesday Thursday Friday Saturday Sunday|\
             January February March April May June July August September October November December|\
             Cancelled|Also said|an hour,a day,a night,a week,a month,a year,a session"
        }
        Language::German => {
            "Hallo zusammen,|Guten Tag|ihr seid eingeladen:|hier ist der Plan:|ich schreibe in dieser Sache:|\
             Wann|Wo|Von|Frist|noch zu bestätigen|oder|Personen|Budget|Unser Ziel|pro Person|\
             Was wir brauchen|Bitte gebt mir Bescheid, ob ihr kommen könnt.|Bei Fragen bitte einfach melden.|\
             Viele Grüße|Einladung|Ankündigung|Montag Dienstag Mittwoch Donnerstag Freitag Samstag Sonntag|\
             Januar Februar März April Mai Juni Juli August September Oktober November Dezember|\
             Abgesagt|Außerdem|pro Stunde,pro Tag,pro Nacht,pro Woche,pro Monat,pro Jahr,pro Termin"
        }
        Language::French => {
            "Bonjour à tous,|Bonjour|Vous êtes invités :|Voici le programme :|Je vous écris à ce sujet :|Quand|\
             Où|Départ|Échéance|à confirmer|ou|Personnes|Budget|Notre objectif|par personne|\
             Ce qu'il nous faut|Merci de me dire si vous pouvez venir.|N'hésitez pas à me poser vos questions.|\
             Bien à vous,|Invitation|Annonce|lundi mardi mercredi jeudi vendredi samedi dimanche|\
             janvier février mars avril mai juin juillet août septembre octobre novembre décembre|\
             Annulé|À noter|par heure,par jour,la nuit,par semaine,par mois,par an,par séance"
        }
        Language::Spanish => {
            "Hola a todos:|Hola|Estáis invitados:|Este es el plan:|Le escribo por este asunto:|Cuándo|Dónde|\
             Desde|Fecha límite|por confirmar|o|Personas|Presupuesto|Nuestra meta|por persona|\
             Qué necesitamos|Por favor, confirmad si podéis venir.|Quedo a disposición para cualquier duda.|\
             Un saludo,|Invitación|Anuncio|lunes martes miércoles jueves viernes sábado domingo|\
             enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre|\
             Cancelado|Además|por hora,por día,por noche,por semana,al mes,al año,por sesión"
        }
        Language::Italian => {
            "Ciao a tutti,|Gentile|siete invitati:|ecco il programma:|scrivo a questo proposito:|Quando|Dove|Da|\
             Scadenza|da confermare|o|Persone|Budget|Il nostro obiettivo|a persona|Cosa serve|\
             Fatemi sapere se potete venire.|Resto a disposizione per qualsiasi domanda.|Un saluto,|Invito|Annuncio|\
             lunedì martedì mercoledì giovedì venerdì sabato domenica|\
             gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre|\
             Annullato|Inoltre|all'ora,al giorno,a notte,a settimana,al mese,all'anno,a incontro"
        }
        Language::Portuguese => {
            "Olá a todos,|Olá|Estão convidados:|Este é o plano:|Escrevo sobre este assunto:|Quando|Onde|De|Prazo|\
             a confirmar|ou|Pessoas|Orçamento|A nossa meta|por pessoa|Do que precisamos|\
             Por favor, confirmem se podem vir.|Fico à disposição para qualquer dúvida.|Cumprimentos,|Convite|Anúncio|\
             segunda-feira terça-feira quarta-feira quinta-feira sexta-feira sábado domingo|\
             janeiro fevereiro março abril maio junho julho agosto setembro outubro novembro dezembro|\
             Cancelado|Além disso|por hora,por dia,por noite,por semana,por mês,por ano,por sessão"
        }
        Language::Dutch => {
            "Hallo allemaal,|Beste|Jullie zijn uitgenodigd:|Dit is het plan:|Ik schrijf over het volgende:|\
             Wanneer|Waar|Van|Uiterlijk|nog te bevestigen|of|Personen|Budget|Ons doel|per persoon|\
             Wat we nodig hebben|Laat me weten of je kunt komen.|Laat het me weten als er vragen zijn.|Groeten,|\
             Uitnodiging|Aankondiging|maandag dinsdag woensdag donderdag vrijdag zaterdag zondag|\
             januari februari maart april mei juni juli augustus september oktober november december|\
             Afgelast|Verder|per uur,per dag,per nacht,per week,per maand,per jaar,per keer"
        }
    };
    row.split('|').nth(key as usize).unwrap_or_default()
}

pub fn format_date(language: Language, day: Date) -> String {
    let name = |key, n: i8| phrase(language, key).split(' ').nth(n as usize).unwrap_or_default();
    let weekday = name(PhraseKey::Weekdays, day.weekday().to_monday_zero_offset());
    let month = name(PhraseKey::Months, day.month() - 1);
    let (number, year) = (day.day(), day.year());
    match language {
        Language::German => format!("{weekday}, {number}. {month} {year}"),
        Language::Spanish | Language::Portuguese => format!("{weekday}, {number} de {month} de {year}"),
        Language::English | Language::French | Language::Italian | Language::Dutch => {
            format!("{weekday} {number} {month} {year}")
        }
    }
}
