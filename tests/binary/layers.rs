//! The layers of `docs/architecture.md`: what each crate may depend on, and what its source may hold.

mod cycles;
mod source;

use std::{collections::BTreeSet, process::Command};

use source::CrateSource;

/// Each crate's folder, and the crates of ours that it may name.
const LAYERS: &[(&str, &str, &[&str])] = &[
    ("schema", "schema", &[]),
    ("core", "actors/core", &["schema"]),
    ("tree", "actors/tree", &["schema", "core"]),
    ("admission", "actors/admission", &["schema", "core", "tree"]),
    ("goal", "actors/goal", &["schema"]),
    ("room", "actors/room", &["schema", "core", "goal"]),
    ("unit", "actors/unit", &["schema", "core"]),
    ("store", "actors/store", &["schema", "core"]),
    ("runtime", "actors/runtime", &["schema", "core", "tree", "admission", "goal", "room", "unit", "store"]),
    ("adapters", "adapters", &["schema", "core", "tree", "goal", "room", "unit", "runtime"]),
    ("scenarios", "scenarios", &["schema", "core", "tree", "admission", "goal", "room", "unit", "store", "runtime"]),
];
const WITHOUT_IO: &[&str] = &["schema", "core", "tree", "admission", "goal", "room", "unit"];

/// The crates that do I/O, and those on which nearly any other that does is built.
const IO_CRATES: &[&str] =
    &["actix", "actix-rt", "tokio", "async-io", "mio", "socket2", "reqwest", "hyper", "ureq", "libsqlite3-sys"];
const SQL_CRATES: &[&str] = &["rusqlite", "libsqlite3-sys", "sqlx", "diesel", "postgres", "tokio-postgres"];
/// What the standard library and jiff offer of files, sockets, threads and clocks.
const IO_PATHS: &[&str] = &[
    "std::fs",
    "std::net::TcpListener",
    "std::net::TcpStream",
    "std::net::UdpSocket",
    "std::process",
    "std::env",
    "std::thread",
    "std::time::Instant",
    "std::time::SystemTime",
    "jiff::Timestamp::now",
    "jiff::Zoned::now",
];

/// The names of what `package` is built with outside tests, to this depth.
fn dependencies(package: &str, depth: u32) -> BTreeSet<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--locked", "--all-features", "--edges", "normal,no-proc-macro", "--prefix", "none"])
        .args(["--package", package, "--depth", &depth.to_string()])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    tree.lines().skip(1).map(|line| line.split(' ').next().unwrap().to_owned()).collect()
}

/// Each package with its folder, the binary too.
fn packages() -> impl Iterator<Item = (String, &'static str)> {
    LAYERS.iter().map(|(name, folder, _)| (format!("wardroom-{name}"), *folder)).chain([("wardroom".into(), ".")])
}

fn is_sql(text: &str) -> bool {
    let statements = [("SELECT ", " FROM "), ("INSERT ", "INTO "), ("UPDATE ", " SET "), ("DELETE ", "FROM ")];
    statements.iter().any(|(verb, clause)| text.split_once(verb).is_some_and(|(_, rest)| rest.contains(clause)))
        || ["PRAGMA ", "CREATE TABLE ", "CREATE INDEX "].iter().any(|start| text.contains(start))
}

#[test]
fn each_crate_names_only_the_layers_beneath_it() {
    for (name, _, allowed) in LAYERS {
        for dependency in dependencies(&format!("wardroom-{name}"), 1) {
            if let Some(ours) = dependency.strip_prefix("wardroom-") {
                assert!(allowed.contains(&ours), "wardroom-{name} may not depend on {dependency}");
            }
        }
    }
    let in_binary = dependencies("wardroom", u32::MAX);
    let in_binary: BTreeSet<_> = in_binary.iter().filter_map(|name| name.strip_prefix("wardroom-")).collect();
    assert_eq!(in_binary, LAYERS.iter().map(|(name, ..)| *name).collect(), "each crate has a row in LAYERS");
}

#[test]
fn no_crate_of_rules_can_do_io() {
    for (name, folder, _) in LAYERS.iter().filter(|(name, ..)| WITHOUT_IO.contains(name)) {
        for dependency in dependencies(&format!("wardroom-{name}"), u32::MAX) {
            assert!(!IO_CRATES.contains(&&*dependency), "wardroom-{name} reaches {dependency}, which does I/O");
        }
        for (module, source) in CrateSource::read(folder).modules {
            for path in source.paths.iter().map(|path| path.join("::")) {
                let does_io = IO_PATHS.iter().any(|io| format!("{path}::").starts_with(&format!("{io}::")));
                assert!(!does_io, "wardroom-{name} uses {path} in {module:?}; pass in what the rule needs as data");
            }
        }
    }
}

#[test]
fn only_the_store_has_sql() {
    for (package, folder) in packages() {
        let has_driver = dependencies(&package, 1).iter().any(|name| SQL_CRATES.contains(&&**name));
        assert_eq!(has_driver, package == "wardroom-store", "whether {package} depends on a database's driver");
        let source = CrateSource::read(folder);
        let statement = source.modules.values().flat_map(|module| &module.literals).find(|text| is_sql(text));
        assert_eq!(statement.is_some(), package == "wardroom-store", "the SQL in {package}: {statement:?}");
    }
}

#[test]
fn no_folder_is_in_an_import_cycle() {
    let mut cycles = Vec::new();
    for (package, folder) in packages() {
        cycles.extend(cycles::find(&CrateSource::read(folder)).iter().map(|cycle| format!("{package}: {cycle}")));
    }
    assert!(cycles.is_empty(), "{cycles:#?}");
}
