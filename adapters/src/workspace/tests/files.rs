//! Listing, reading, searching and editing files as people save them.

use serde_json::json;

use super::*;

#[tokio::test]
async fn an_edit_changes_only_its_piece() {
    let clone = TestClone::new(UnitRole::Code, "");
    let cases: [(&[u8], &str, &str, &[u8]); 8] = [
        (b"a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", b"a\r\nx\r\ny\r\nc\r\n"),
        (b"a\r\nb\r\nc", "\nb\r\n", "\n", b"a\r\nc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (b"\xEF\xBB\xBFa\nb", "a", "\u{e9}", b"\xEF\xBB\xBF\xC3\xA9\nb"),
        (b"a\nb", "b", "", b"a\n"),
        (b"caf\xE9 one\n", "one", "two", b"caf\xE9 two\n"),
        (b"a\rb\r", "b", "$0", b"a\r$0\r"),
    ];
    for (before, old, new, after) in cases {
        fs::write(clone.file("f"), before).unwrap();
        clone.ok(EditFile, json!({"path": "f", "old_text": old, "new_text": new, "replace_all": null})).await;
        assert_eq!(fs::read(clone.file("f")).unwrap().escape_ascii().to_string(), after.escape_ascii().to_string());
    }
    fs::write(clone.file("f"), "a\r\na\na").unwrap();
    let all = json!({"path": "f", "old_text": "a", "new_text": "b", "replace_all": true});
    assert_eq!(clone.ok(EditFile, all).await, "Edited f in 3 places.");
    assert_eq!(fs::read(clone.file("f")).unwrap(), b"b\r\nb\nb");
}

#[tokio::test]
async fn an_edit_that_could_do_harm_leaves_the_file_alone() {
    let clone = TestClone::new(UnitRole::Code, "");
    let huge = vec![b'a'; super::super::text::MAX_EDITED_BYTES + 1];
    let cases: [(&[u8], &str, &str, &str); 8] = [
        (b"aaa", "aa", "b", "more than once"),
        (b"aaa", "b", "c", "not in the file"),
        (b"aaa", "", "c", "empty"),
        (b"abc", "a", "\0", "NUL character"),
        (b"caf\xE9 one", "one", "\u{e9}", "only ASCII"),
        (b"a\0b", "a", "c", "binary"),
        (b"\xFF\xFEa\0", "a", "c", "UTF-16"),
        (&huge, "a", "c", "too much"),
    ];
    for (content, old, new, words) in cases {
        fs::write(clone.file("f"), content).unwrap();
        clone.refuses(EditFile, json!({"path": "f", "old_text": old, "new_text": new}), words).await;
        assert!(fs::read(clone.file("f")).unwrap() == content);
    }
    fs::write(clone.file("f"), b"caf\xE9").unwrap();
    clone.refuses(WriteFile, json!({"path": "f", "content": "cafe"}), "not UTF-8").await;
    clone.refuses(WriteFile, json!({"path": "new", "content": "// \0"}), "NUL character").await;
    clone.refuses(EditFile, json!({"path": "f", "old_string": "c"}), "old_text").await;
}

#[tokio::test]
async fn a_rewritten_file_keeps_its_mark_its_line_endings_and_its_mode() {
    let clone = TestClone::new(UnitRole::Code, r"printf '\357\273\277a\r\nb\r\n' > run; chmod 750 run");
    assert_eq!(clone.ok(ReadFile, json!({"path": "run"})).await, "1\ta\n2\tb");
    clone.ok(WriteFile, json!({"path": "run", "content": "c\nd\n"})).await;
    clone.ok(EditFile, json!({"path": "run", "old_text": "d", "new_text": "e"})).await;
    assert_eq!(fs::read(clone.file("run")).unwrap(), b"\xEF\xBB\xBFc\r\ne\r\n");
    clone.ok(WriteFile, json!({"path": "bin/new", "content": "", "executable": true})).await;
    clone.ok(WriteFile, json!({"path": "bin/plain", "content": ""})).await;
    assert_eq!(clone.sh("find run -perm 750; find bin -type f -perm -100"), "run\nbin/new");
}

#[tokio::test]
async fn files_and_folders_are_renamed_and_deleted() {
    let clone = TestClone::new(UnitRole::Code, "mkdir -p a/b c; touch a/b/one c/two three");
    clone.refuses(RenameFile, json!({"path": "three", "new_path": "c/two"}), "exists").await;
    clone.refuses(RenameFile, json!({"path": "c", "new_path": "c/d/e"}), "into itself").await;
    clone.refuses(DeleteFile, json!({"path": "."}), "whole workspace").await;
    clone.ok(RenameFile, json!({"path": "a/b/one", "new_path": "d/e/one"})).await;
    clone.ok(DeleteFile, json!({"path": clone.file("c")})).await;
    assert_eq!(clone.ok(ListFiles, json!({})).await, "d/\nthree");
    assert_eq!(clone.ok(ListFiles, json!({"glob": "*"})).await, "d/e/one\nthree");
}

#[tokio::test]
async fn a_search_finds_lines_in_text_files_that_git_does_not_ignore() {
    let files = r"mkdir src out; printf 'one\r\nTwo\r\n' > src/a.rs; echo two > b.md; printf 'two\0\1\2' > c.bin
        echo out > .gitignore; echo two > out/d.rs";
    let clone = TestClone::new(UnitRole::Code, files);
    clone.ok(WriteFile, json!({"path": "new.rs", "content": format!("{0}two{0}", "-".repeat(9000))})).await;
    for (args, found) in [
        (json!({"pattern": "^two$", "ignore_case": true}), "b.md:1:two\nsrc/a.rs:2:Two"),
        (json!({"pattern": "^", "glob": "src/*.rs"}), "src/a.rs:1:one\nsrc/a.rs:2:Two"),
        (json!({"pattern": "two", "path": "out"}), "out/d.rs:1:two"),
        (json!({"pattern": r"\btwo\b|a\\b", "glob": "*.md"}), "b.md:1:two"),
        (json!({"pattern": "three", "path": ""}), "Nothing matches."),
    ] {
        assert_eq!(clone.ok(SearchFiles, args).await, found);
    }
    let clipped = clone.ok(SearchFiles, json!({"pattern": "two", "glob": "*.rs"})).await;
    assert!(clipped.starts_with("new.rs:1:…-") && clipped.contains("two") && clipped.len() < 500, "{clipped}");
    clone.refuses(SearchFiles, json!({"pattern": "("}), "unclosed group").await;
    clone.refuses(SearchFiles, json!({"pattern": "a", "path": "lost"}), "There is no lost").await;
}

#[tokio::test]
async fn pages_leave_nothing_out() {
    let clone = TestClone::new(UnitRole::Code, "seq 9000 > lines");
    let numbered = |form: fn(u32) -> String| (1..=9000).map(form).collect::<Vec<_>>().join("\n");
    assert_eq!(clone.pages(ReadFile, json!({"path": "lines"})).await.join("\n"), numbered(|n| format!("{n}\t{n}")));
    let found = clone.pages(SearchFiles, json!({"pattern": "."})).await;
    assert_eq!(found.join("\n"), numbered(|n| format!("lines:{n}:{n}")));
    let part = json!({"path": "lines", "from_line": 8999, "to_line": 9500});
    assert_eq!(clone.ok(ReadFile, part).await, "8999\t8999\n9000\t9000");
    clone.refuses(ReadFile, json!({"path": "lines", "from_line": 9001}), "only 9000 lines").await;
    clone.refuses(ReadFile, json!({"path": "lines", "page": 99}), "no page 99").await;
    clone.refuses(ReadFile, json!({"path": "lines", "page": u64::MAX}), "smaller part").await;

    let one_line = "€".repeat(30_000);
    fs::write(clone.file("minified"), &one_line).unwrap();
    assert!(clone.pages(ReadFile, json!({"path": "minified"})).await.concat() == format!("1\t{one_line}"));
}
