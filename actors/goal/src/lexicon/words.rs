//! The vocabulary that several readers share: English, German, French, Spanish, Italian, Portuguese and Dutch.

use super::line::Vocabulary;

/// Frequent words, used to identify the language.
pub static COMMON: Vocabulary = Vocabulary::new(
    "and or we i it not need needs bring plan each next can can't will now i'm i'd do don't this that who everyone
    | und oder wir ich nicht jeder brauchen uhr bitte planen nachsten jetzt kann abendessen geburtstag personen
    | et ou nous je ne pas chacun faut apporter organiser prochain diner anniversaire personnes fete
    | y o no cada traer necesitamos organizar proximo cena cumpleanos personas fiesta ahora que
    | e o non ciascuno portare serve organizzare prossimo cena compleanno persone festa che
    | e ou nao cada trazer precisamos organizar proximo jantar aniversario pessoas festa que feira
    | en of we wij ik niet iedereen meenemen nodig uur volgende etentje verjaardag personen feest",
);

/// Articles, prepositions and the like, which neither begin nor end a label.
pub static FUNCTION_WORDS: Vocabulary = Vocabulary::new(
    "a an the our my your their his her some of on at in by to for from with about around is are be was this it it's
      until till before after between than near as starting starts now then also approx roughly sometime only just
    | der die das den dem des ein eine einen einem einer unser unsere unseren am um im in ins bei beim nach von vom
      bis fur mit zum zur zu auf aus an ab ist sind ca etwa diesen dieses jetzt noch auch
    | le la les l' un une des du de d' a au aux en chez pour avec sur dans par avant vers notre nos ce cette est
      sont
    | el la los las un una unos unas de del a al en para por con sobre antes hasta desde nuestro nuestra este esta
      es
    | il lo la i gli le l' un uno una un' di del della dell' dei a al alla alle all' ai in nel nella da dal dalle
      per con entro su nostro nostra questo questa
    | o a os as um uma de do da dos das em no na nos nas ao para por com ate sobre nosso nossa este neste dia
    | de het een van op om in bij naar voor met tot aan uit ons onze deze dit is zijn vanaf
    | に で は を の 在 에 в во на с со к до о у для",
);

pub static ARTICLES: Vocabulary = Vocabulary::new(
    "a an the our my your their his her
    | der die das den dem ein eine einen einem einer unser unsere unserem meinem
    | le la les l' un une notre mon ma | el la los las un una nuestro nuestra mi | il lo la l' un uno una un'
    | o a um uma nosso nossa | de het een ons onze mijn",
);

pub static AND: Vocabulary = Vocabulary::new("and plus | und sowie | et | y | e ed | e | en | & +");
pub static OR: Vocabulary = Vocabulary::new("or | oder | ou | o | o oppure | ou | of");
pub static UNTIL: Vocabulary = Vocabulary::new(
    "to until till through thru | bis_zum bis | au a jusqu'_au | al a hasta | al alle a | a ate as | tot_en_met tot
    | - ~",
);
pub static FROM: Vocabulary =
    Vocabulary::new("from | von vom aus | de du depuis | de del desde | da dal dalle | de do da das | van uit");
pub static BETWEEN: Vocabulary =
    Vocabulary::new("between sometime some_time | zwischen | entre | entre | tra fra | entre | tussen");

pub static NOT: Vocabulary = Vocabulary::new(
    "not no never except but_not instead_of rather_than no_longer can't_do cannot_do can't_make cannot_make avoid
      without excluding isn't won't_be other_than was
    | nicht kein keine keinen ausser statt anstatt ohne | pas sauf au_lieu_de au_lieu_du sans
    | no excepto salvo en_vez_de en_lugar_de en_lugar_del sin | non tranne invece_di senza
    | nao exceto em_vez_de sem | niet geen behalve in_plaats_van zonder",
);

/// Phrases that follow something cancelled or unavailable.
pub static IS_OFF: Vocabulary = Vocabulary::new(
    "is_off is_out is_closed is_full is_fully_booked is_booked_out is_cancelled is_canceled cancelled canceled
      fell_through doesn't_work does_not_work won't_work no_longer_works is_no_good is_not_possible is_unavailable
      isn't_available
    | geht_nicht fallt_aus | est_annule est_ferme | esta_cerrado | e_chiuso | esta_fechado | gaat_niet kan_niet",
);

pub static MOVES: Vocabulary = Vocabulary::new(
    "moves moved moving move changed changes pushed postponed rescheduled shifted switched delayed slips slipped
      raised increased reduced cut lowered dropped goes went
    | verschoben verlegt geandert | deplace deplacee reporte reportee passe | cambia cambiado pasa aplazado
    | spostata spostato rinviata rinviato | mudou adiado passa passou | verplaatst verschoven gewijzigd",
);

pub static WEEKDAYS: Vocabulary = Vocabulary::new(
    "monday/mon tuesday/tue/tues wednesday/wed thursday/thu/thur/thurs friday/fri saturday/sat sunday/sun
    | montag/montagabend dienstag/dienstagabend mittwoch/mittwochabend donnerstag/donnerstagabend
      freitag/freitagabend samstag/sonnabend/samstagabend sonntag/sonntagabend
    | lundi mardi mercredi jeudi vendredi samedi dimanche | lunes martes miercoles jueves viernes sabado domingo
    | lunedi martedi mercoledi giovedi venerdi sabato domenica
    | segunda_-_feira/segunda terca_-_feira/terca quarta_-_feira/quarta quinta_-_feira/quinta sexta_-_feira/sexta
      sabado domingo
    | maandag/maandagavond dinsdag/dinsdagavond woensdag/woensdagavond donderdag/donderdagavond
      vrijdag/vrijdagavond zaterdag/zaterdagavond/zaterdagmiddag/zaterdagochtend
      zondag/zondagavond/zondagmiddag/zondagochtend
    | 月_曜_日/周_一 火_曜_日/周_二 水_曜_日/周_三 木_曜_日/周_四 金_曜_日/周_五 土_曜_日/周_六 日_曜_日/周_日",
);

pub static NUMBERS: Vocabulary = Vocabulary::new(
    "zero one two three four five six seven eight nine ten eleven twelve fifteen=15 twenty=20 thirty=30 forty=40
      fifty=50
    | null eins zwei drei vier funf sechs sieben acht neun zehn elf zwolf
    | zero un deux trois quatre cinq six sept huit neuf dix onze douze
    | cero uno dos tres cuatro cinco seis siete ocho nueve diez once doce
    | zero uno due tre quattro cinque sei sette otto nove dieci undici dodici
    | zero um dois/duas tres quatro cinco seis sete oito nove dez onze doze
    | nul een twee drie vier vijf zes zeven acht negen tien elf twaalf",
);

/// Words for kinds of goal, valued in the order of `GoalKind`.
pub static GOAL_KINDS: Vocabulary = Vocabulary::new(
    "dinner/lunch/brunch/breakfast/supper/meal/drinks
      party/picnic/potluck/bbq/barbecue/celebration/wedding/shower/reunion/housewarming/birthday
      trip/getaway/holiday/vacation/camping/retreat/offsite/weekend_away/weekend_in/weekend_at roadtrip/travel/hike/drive/fly=2
      move/moving/relocate/relocation=3 release/launch/ship/deploy/rollout=4
      fundraiser/fundraising/charity/raise/bake_sale/raffle=5 study/revision/revise/exam/book_club/reading_group=6
      meeting/meetup/workshop/tournament/concert/night/session/conference/hackathon/rehearsal/gathering/event/match/game=7
    | abendessen/mittagessen/essen/fruhstuck
      feier/fest/grillen/grillfest/grillabend/sommerfest/picknick/geburtstag/hochzeit/geburtstagsfeier
      reise/wochenende_in/ausflug/urlaub/wanderung/wochenendtrip umzug/umziehen/ziehen veroffentlichung
      spendenaktion/spenden lerngruppe treffen
    | diner/dejeuner/repas fete/anniversaire/pique_-_nique/soiree/mariage
      voyage/week_-_end_a/week_-_end_en/sejour/vacances/randonnee demenagement/demenager/demenageons lancement
      collecte/cagnotte revisions reunion/atelier
    | cena/comida/almuerzo fiesta/cumpleanos/barbacoa/boda viaje/fin_de_semana_en/excursion/escapada mudanza
      lanzamiento colecta/recaudar estudio reunion/taller
    | cena/pranzo/pizzata festa/compleanno/grigliata viaggio/gita/vacanza trasloco rilascio raccolta_fondi studio
      riunione/incontro
    | jantar/almoco festa/aniversario/churrasco/piquenique viagem/passeio mudanca lancamento arrecadar/angariar
      estudo reuniao/encontro
    | etentje/diner feest/feestje/verjaardag/borrel/picknick reis/uitje/weekendje verhuizing/verhuizen lancering
      inzameling studiegroep vergadering",
);

pub static MONEY_WORDS: Vocabulary = Vocabulary::new(
    "budget cost costs spend spending pay paying price money funds kitty expenses bill chip_in fee
    | budget kosten kostet ausgeben geld preis | budget cout couts coute depenser prix argent
    | presupuesto coste cuesta gastar precio dinero gastos | budget costo costa spendere prezzo soldi
    | orcamento custo custa gastar preco dinheiro | budget kosten kost uitgeven prijs geld | 予_算 预_算 예_산 бюджет",
);

pub static PLACE_WORDS: Vocabulary = Vocabulary::new(
    "place venue location where somewhere restaurant accommodation destination | ort wo treffpunkt unterkunft
    | lieu endroit | lugar sitio donde | luogo posto dove | local lugar onde | locatie plek waar",
);

pub static TIME_WORDS: Vocabulary = Vocabulary::new(
    "time times date dates day when schedule timetable timeline calendar deadline postponed rescheduled
    | termin datum zeit wann uhrzeit zeitplan | date heure quand horaire | fecha hora cuando horario
    | data orario quando | data hora horario quando | datum tijd wanneer planning",
);

pub static LIST_WORDS: Vocabulary = Vocabulary::new(
    "list shopping groceries supplies checklist packing things items tasks todo to_-_do to_do jobs gear
    | liste einkauf einkaufsliste aufgaben | liste courses taches | lista compra compras tareas | lista spesa
    | lista compras tarefas | lijst boodschappen taken",
);

/// Kinds of written document. An invitation has the value 0.
pub static DOCUMENT_WORDS: Vocabulary = Vocabulary::new(
    "invitation/invitations/invite/invites/save_the_date announcement release_notes changelog email e_-_mail letter
      message newsletter blog_post post flyer poster press_release reminder notice thank_-_you_note thank_you_note
      appeal draft
    | einladung/einladungen ankundigung e_-_mail nachricht brief
    | invitation/invitations annonce e_-_mail courriel lettre message
    | invitacion/invitaciones anuncio correo carta mensaje | invito/inviti annuncio email lettera messaggio
    | convite/convites anuncio email carta mensagem | uitnodiging/uitnodigingen aankondiging mail brief bericht",
);

/// Words for raising money, rather than spending it.
pub static RAISE: Vocabulary = Vocabulary::new(
    "raise raising target goal fundraiser fundraising donations | sammeln spenden spendenziel ziel
    | recolter collecter objectif | recaudar meta objetivo | raccogliere obiettivo | arrecadar angariar meta
    | inzamelen ophalen doel",
);
