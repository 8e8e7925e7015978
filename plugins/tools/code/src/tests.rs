use std::fs;
use std::os::unix::fs::symlink;

use pooka_toolkit::WorkspacePath;
use tempfile::TempDir;

use crate::{declarations, find, search, structure};

fn project(files: &[(&str, &str)]) -> (TempDir, WorkspacePath) {
    let folder = TempDir::new().unwrap();
    let root = WorkspacePath::root_at(folder.path());
    for (name, text) in files {
        put(&root, name, text);
    }
    (folder, root)
}

fn put(root: &WorkspacePath, name: &str, bytes: impl AsRef<[u8]>) {
    let file = root.resolve(name).unwrap();
    fs::create_dir_all(file.parent().unwrap().absolute()).unwrap();
    fs::write(file.absolute(), bytes).unwrap();
}

fn found(start: &WorkspacePath, pattern: &str) -> Vec<String> {
    find::by_name(start, pattern, 50).unwrap().lines().map(String::from).collect()
}

fn grep(start: &WorkspacePath, pattern: &str, limit: usize) -> String {
    search::matching_lines(start, &search::compile(pattern, false).unwrap(), limit).unwrap()
}

#[test]
fn ignore_files_nest_and_negate() {
    let (_folder, root) = project(&[
        (".gitignore", "\u{feff}*.log\r\n/top.txt\r\nbuild/\r\n!keep.log\r\nboth.txt\r\n"),
        (".ignore", "!both.txt\nprivate.txt\n"),
        (".git/config.txt", ""),
        ("a.log", ""),
        ("both.txt", ""),
        ("keep.log", ""),
        ("private.txt", ""),
        ("top.txt", ""),
        ("src/.gitignore", "!debug.log\n/made/*.txt\n"),
        ("src/a.log", ""),
        ("src/build/out.txt", ""),
        ("src/debug.log", ""),
        ("src/made/out.txt", ""),
        ("src/top.txt", ""),
        ("vendor/.git/HEAD", ""),
        ("vendor/own.log", ""),
    ]);
    let everything = "*.{log,txt}";
    assert_eq!(
        found(&root, everything),
        ["both.txt", "keep.log", "src/debug.log", "src/top.txt", "vendor/own.log"]
    );
    assert_eq!(found(&root.child("src"), everything), ["src/debug.log", "src/top.txt"]);
    assert_eq!(found(&root.resolve("src/build").unwrap(), everything), ["src/build/out.txt"]);
}

#[test]
fn a_comment_in_another_encoding_does_not_void_an_ignore_file() {
    let (_folder, root) = project(&[("a.txt", ""), ("b.txt", "")]);
    put(&root, ".gitignore", b"# \xc4\xe3\xba\xc3\na.txt\n");
    assert_eq!(found(&root, "*.txt"), ["b.txt"]);
}

#[test]
fn a_walk_never_follows_a_link() {
    let (_folder, root) = project(&[("src/a.rs", "needle")]);
    symlink("..", root.resolve("src/loop").unwrap().absolute()).unwrap();
    symlink("a.rs", root.resolve("src/b.rs").unwrap().absolute()).unwrap();
    assert_eq!(grep(&root, "needle", 9), "src/a.rs:1: needle");
}

#[test]
fn files_are_found_by_glob_or_by_part_of_a_name() {
    let (_folder, root) =
        project(&[("README.md", ""), ("app/[id].tsx", ""), ("app/src/a.ts", ""), ("说明.md", "")]);
    assert_eq!(found(&root, "readme"), ["README.md"]);
    assert_eq!(found(&root, "说明"), ["说明.md"]);
    assert_eq!(found(&root, "src/**/*.ts"), ["app/src/a.ts"]);
    assert_eq!(found(&root, "**/*.ts"), ["app/src/a.ts"]);
    assert_eq!(found(&root, "[id].tsx"), ["app/[id].tsx"]);
    assert!(found(&root, "*.go")[0].starts_with("No file in `.` matches"));
    assert!(find::by_name(&root, "*", 1).unwrap().contains("[1 of 4 files."));
    assert!(find::by_name(&root, "{a", 1).unwrap_err().contains("not a valid glob"));
}

#[test]
fn a_search_gives_paths_and_lines_and_says_what_it_left_out() {
    let (_folder, root) =
        project(&[("a.py", "\u{feff}Todo\r\n  # 待办 todo\r\n"), ("b.bin", "todo\0")]);
    assert_eq!(grep(&root, r"\btodo$", 2), "a.py:1: Todo\na.py:2: # 待办 todo");
    assert_eq!(grep(&root.child("a.py"), r"\p{Han}", 2), "a.py:2: # 待办 todo");
    assert!(grep(&root, "^todo", 2).starts_with("a.py:1: Todo"));
    assert!(grep(&root, "todo", 1).starts_with("a.py:1: Todo\n[More lines match."));
    assert!(grep(&root, "absent", 1).starts_with("No line matches in `.` (1 file searched"));

    put(&root, "old.c", b"todo \xc4\xe3\xba\xc3");
    assert!(grep(&root, "todo", 9).ends_with("[Not searched: old.c (not UTF-8).]"));
}

#[test]
fn a_pattern_is_checked_and_may_heed_case() {
    assert!(search::compile("main(", false).unwrap_err().contains("unclosed group"));
    assert!(search::compile("", false).is_err());
    assert!(!search::compile("todo", true).unwrap().is_match("TODO"));
}

#[test]
fn a_long_line_is_shown_around_its_match() {
    let padding = "宽".repeat(3000);
    let line = format!("{padding}a needle{padding}");
    let (_folder, root) = project(&[("min.js", line.as_str())]);
    let shown = grep(&root, "needle", 1);
    assert!(shown.contains("宽a needle宽") && shown.chars().count() < 220, "{shown}");
}

#[test]
fn a_tree_counts_files_and_stops_at_a_depth() {
    let (_folder, root) =
        project(&[("Cargo.toml", ""), ("src/a.rs", ""), ("src/a/b.rs", ""), ("src/a/c.rs", "")]);
    let expected = [
        "`.` holds 2 folders and 4 files (3 .rs, 1 .toml).",
        "Cargo.toml",
        "src/ (3 files)",
        "  a/ (2 files)",
        "  a.rs",
        "[Shown to depth 2 of 3. For more, give a folder as `directory_path`, or raise `max_depth`.]",
    ];
    assert_eq!(structure::describe(&root, 2).unwrap(), expected.join("\n"));
    assert!(structure::describe(&root, 9).unwrap().ends_with("    b.rs\n    c.rs\n  a.rs"));
}

#[test]
fn a_large_tree_loses_its_deepest_levels() {
    let (_folder, root) = project(&[("z.txt", "")]);
    for index in 0..450 {
        put(&root, &format!("data/{index}"), "");
    }
    let tree = structure::describe(&root, 4).unwrap();
    assert!(tree.contains("data/ (450 files)\nz.txt\n[Shown to depth 1 of 2."), "{tree}");
    assert!(structure::describe(&root.child("data"), 4).unwrap().contains("[400 of 450 entries"));
}

#[test]
fn a_source_file_is_outlined_whatever_its_line_endings() {
    let source = "import os\n\nclass Shape:\n    def area(self):\n        return 0\n";
    let expected = [
        "`a.py`: Python, 5 lines.",
        "Imports:",
        "  os (line 1)",
        "Declarations:",
        "  class Shape (lines 3-5)",
        "    def area (lines 4-5)",
    ];
    let (_folder, root) = project(&[("go", "notes")]);
    for text in [source.to_owned(), format!("\u{feff}{}", source.replace('\n', "\r\n"))] {
        put(&root, "a.py", text);
        assert_eq!(declarations::describe(&root.child("a.py")).unwrap(), expected.join("\n"));
    }
    assert!(declarations::describe(&root.child("go")).unwrap().contains("1 line. Only Python"));
}
