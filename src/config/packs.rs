//! Loads the built-in packs and those in the packs folder, which may override them.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use wardroom_core::policy::is_plain_name;
use wardroom_room::packs::check_pack;
use wardroom_runtime::files::is_toml;
use wardroom_schema::{Text, room::Pack};

use super::file::{ConfigError, TomlFile, read};

const BUILT_IN_PACKS: [(&str, &str); 2] =
    [("dinner.toml", include_str!("../../packs/dinner.toml")), ("trip.toml", include_str!("../../packs/trip.toml"))];
/// A pack is copied into the log of every room that it is bound to.
const MAX_PACK_BYTES: u64 = 32 * 1024;

/// `named` is the folder that the configuration names, which must then exist.
pub(super) fn load(home: &Path, named: Option<&str>) -> Result<BTreeMap<Text, Arc<Pack>>, ConfigError> {
    let mut packs: Vec<_> =
        BUILT_IN_PACKS.iter().map(|(name, text)| parse(name.as_ref(), text)).collect::<Result<_, _>>()?;
    let folder = home.join(named.unwrap_or("packs"));
    if named.is_some() || folder.is_dir() {
        let unreadable =
            |error| ConfigError { path: folder.clone(), line: None, why: format!("cannot be read: {error}") };
        for entry in folder.read_dir().map_err(unreadable)? {
            let path = entry.map_err(unreadable)?.path();
            if is_toml(&path) {
                packs.push(parse(&path, &read(&path, MAX_PACK_BYTES)?)?);
            }
        }
    }
    Ok(packs.into_iter().map(|pack| (pack.id.clone(), Arc::new(pack))).collect())
}

fn parse(path: &Path, text: &str) -> Result<Pack, ConfigError> {
    let file = TomlFile::new(path, text);
    let pack: Pack = file.parse()?;
    let id = path.file_stem().unwrap_or_default().to_string_lossy();
    if !is_plain_name(&id) || !(pack.id.is_empty() || *pack.id == *id) {
        return Err(
            file.error(None, "a pack's id is its file's name: 1 to 64 bytes of letters, digits, - and _".into())
        );
    }
    check_pack(&pack).map_err(|invalid| file.setting_error(&invalid))?;
    Ok(Pack { id: (*id).into(), ..pack })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "title = 'Club'\n\
        [[needs]]\nkind = 'list'\ntitle = 'Books'\nset = 'books'\n\
        [[compare]]\nid = 'books'\nlabel = 'Books'\nquestion = 'Which?'\nmode = 'overlap'\n\
        [[compare]]\nid = 'days'\nlabel = 'Days'\nquestion = 'When?'\nmode = 'count'\nmin_seats = 3\n\
        [[policies]]\nid = 'spoilers'\nexplain = 'No endings.'\nforbid = ['dies']\n\
        [[devices]]\nid = 'hall'\nlabel = 'Hall'\nbase = 'resource'\nminutes = 90\n";

    #[test]
    fn a_bad_pack_is_refused_by_its_line() {
        for (right, wrong, line, words) in [
            ("set = 'books'", "set = 'days'", 5, "overlap mode"),
            ("kind = 'list'", "kind = 'draft'", 3, "place or list"),
            ("id = 'days'", "id = 'books'", 12, "is taken"),
            ("id = 'days'", "id = 'limit'", 12, "is taken"),
            ("min_seats = 3", "min_seats = 1", 16, "whole answer"),
            ("mode = 'count'", "mode = 'all'", 15, "expected"),
            ("min_seats = 3", "audience = 'room'", 16, "unknown field `audience`"),
            ("set = 'books'", "vault = 'limit'", 5, "unknown field `vault`"),
            ("id = 'spoilers'", "id = 'contact_details'", 18, "is taken"),
            ("['dies']", "['?']", 20, "words or phrases"),
            ("minutes = 90", "minutes = 0", 25, "are 1 to"),
        ] {
            let error = parse("club.toml".as_ref(), &GOOD.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.starts_with(&format!("club.toml, line {line}: ")) && error.contains(words), "{error}");
        }
    }

    #[test]
    fn a_pack_saved_on_windows_reads_the_same_and_a_file_takes_a_shipped_ones_place() {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join("packs")).unwrap();
        let windows = format!("\u{feff}{}", GOOD.replace('\n', "\r\n"));
        for (name, text) in [("trip.TOML", &*windows), ("._trip.toml", "\0"), ("notes.txt", "?")] {
            std::fs::write(home.path().join("packs").join(name), text).unwrap();
        }
        let packs = load(home.path(), None).unwrap();
        assert_eq!((packs.len(), &*packs["trip"]), (2, &parse("trip.toml".as_ref(), GOOD).unwrap()));
        assert!(load(home.path(), Some("missing")).is_err());
    }
}
