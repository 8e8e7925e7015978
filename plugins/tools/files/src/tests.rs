use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use pooka_toolkit::WorkspacePath;
use tempfile::TempDir;

use crate::{list, read, write, write_file};

const ALL: usize = usize::MAX;

fn workspace() -> (TempDir, WorkspacePath) {
    let folder = TempDir::new().unwrap();
    let root = WorkspacePath::root_at(folder.path());
    (folder, root)
}

fn put(root: &WorkspacePath, name: &str, bytes: impl AsRef<[u8]>) -> WorkspacePath {
    let file = root.child(name);
    fs::write(file.absolute(), bytes).unwrap();
    file
}

#[test]
fn a_file_is_created_with_its_folders_and_replaced_without_a_trace() {
    let (_folder, root) = workspace();
    let file = root.resolve("a/b/笔记.md").unwrap();
    assert_eq!(write::save(&file, "first draft").unwrap(), "Created `a/b/笔记.md` (11 bytes).");
    assert_eq!(write::save(&file, "final").unwrap(), "Replaced `a/b/笔记.md` (5 bytes).");
    assert_eq!(read::excerpt(&file, 1, ALL).unwrap(), "final");
    assert_eq!(list::describe(&file.parent().unwrap()).unwrap(), "a/b/笔记.md (5 bytes)");
}

#[test]
fn a_replaced_script_stays_executable() {
    let (_folder, root) = workspace();
    let script = put(&root, "run.sh", "old");
    fs::set_permissions(script.absolute(), fs::Permissions::from_mode(0o750)).unwrap();
    write::save(&script, "new").unwrap();
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}

#[test]
fn only_a_plain_file_is_written() {
    let (_folder, root) = workspace();
    put(&root, "file", "kept");
    fs::create_dir(root.child("folder").absolute()).unwrap();
    symlink("file", root.child("link").absolute()).unwrap();
    let cases = [
        ("", "give the file's name"),
        ("folder", "is a folder"),
        ("link", "is a symbolic link"),
        ("file/inner", "is a file, not a folder"),
    ];
    for (path, expected) in cases {
        let error = write::save(&root.resolve(path).unwrap(), "new").unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert!(write_file("folder/", "new").unwrap_err().contains("names a folder"));
    assert_eq!(read::excerpt(&root.child("file"), 1, ALL).unwrap(), "kept");
}

#[test]
fn a_part_of_a_file_says_how_to_read_on() {
    let (_folder, root) = workspace();
    let file = put(&root, "a.txt", "\u{feff}one\r\ntwo\r\nthree");
    let part = |start, count| read::excerpt(&file, start, count);
    assert_eq!(part(0, ALL).unwrap(), "one\ntwo\nthree");
    assert_eq!(part(2, 1).unwrap(), "two\n[Lines 2-2 of 3. Read on with start_line=3.]");
    assert_eq!(part(3, 9).unwrap(), "three\n[Lines 3-3 of 3.]");
    assert!(part(4, 1).unwrap_err().contains("has 3 lines"));
}

#[test]
fn a_long_file_or_line_is_bounded() {
    let (_folder, root) = workspace();
    let long = put(&root, "long", "fifteen letters\n".repeat(5000));
    let shown = read::excerpt(&long, 1, ALL).unwrap();
    assert!(shown.ends_with("[Lines 1-2048 of 5000. Read on with start_line=2049.]"));

    let wide = put(&root, "wide", "宽".repeat(20_000) + "\nnext");
    let shown = read::excerpt(&wide, 1, ALL).unwrap();
    assert!(shown.len() < 33_000 && shown.contains("was cut") && shown.contains("start_line=2."));
}

#[test]
fn what_cannot_be_read_says_why() {
    let (_folder, root) = workspace();
    let cases = [
        (put(&root, "gbk", b"\xc4\xe3\xba\xc3"), "is not UTF-8"),
        (put(&root, "image", b"\x89PNG\0"), "is a binary file"),
        (root.child("missing"), "`missing` does not exist"),
        (root.clone(), "is a folder"),
    ];
    for (file, expected) in cases {
        let error = read::excerpt(&file, 1, ALL).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
    assert_eq!(read::excerpt(&put(&root, "blank", ""), 1, ALL).unwrap(), "[`blank` is empty.]");
}

#[test]
fn a_listing_puts_folders_first_and_is_bounded() {
    let (_folder, root) = workspace();
    assert_eq!(list::describe(&root).unwrap(), "[`.` is empty.]");
    let many = root.child("many");
    fs::create_dir(many.absolute()).unwrap();
    symlink("many", root.child("link").absolute()).unwrap();
    let file = put(&root, "a.txt", "a");
    assert_eq!(list::describe(&root).unwrap(), "many/\na.txt (1 byte)\nlink (symbolic link)");
    assert!(list::describe(&file).unwrap_err().contains("is a file"));

    for index in 0..310 {
        put(&many, &index.to_string(), "");
    }
    assert!(list::describe(&many).unwrap().contains("[300 of 310 entries."));
}
