//! The bundled file and code tools, in the real sandbox with their default grants.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::support::*;

/// A server, and the folder that is its local user's workspace.
async fn with_workspace() -> (App, PathBuf) {
    let app = App::start().await;
    app.tool("write_file", json!({"file_path": "marker", "content": ""})).await.unwrap();
    let mut folders = app.path("workspaces").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let workspace = folders.find(|folder| folder.join("marker").exists()).unwrap();
    fs::remove_file(workspace.join("marker")).unwrap();
    (app, workspace)
}

fn put(file: &Path, bytes: impl AsRef<[u8]>) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, bytes).unwrap();
}

/// Copies a folder of this repository that holds only files, and gives their sorted paths.
fn copy(folder: &str, workspace: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in guests::repository().join(folder).read_dir().unwrap().map(Result::unwrap) {
        let path = format!("{folder}/{}", entry.file_name().to_str().unwrap());
        put(&workspace.join(&path), fs::read(entry.path()).unwrap());
        paths.push(path);
    }
    paths.sort();
    paths
}

/// A call of every tool that takes this path as a file.
fn file_calls(path: &str) -> [(&'static str, Value); 3] {
    [
        ("read_file", json!({"file_path": path})),
        ("analyze_file", json!({"file_path": path})),
        ("write_file", json!({"file_path": path, "content": "changed"})),
    ]
}

/// A call of every tool that takes this path as a folder.
fn folder_calls(path: &str) -> [(&'static str, Value); 4] {
    [
        ("list_directory", json!({"directory_path": path})),
        ("analyze_project_structure", json!({"directory_path": path})),
        ("search_code", json!({"pattern": ".", "directory_path": path})),
        ("find_files", json!({"name_pattern": "*", "directory_path": path})),
    ]
}

#[tokio::test]
async fn a_file_is_written_listed_and_read_by_its_owner_alone() {
    let (app, workspace) = with_workspace().await;
    let write = async |content: &str| {
        app.tool("write_file", json!({"file_path": "/笔记/a/b.sh", "content": content})).await
    };
    assert_has(write("a longer first version\n").await.unwrap(), "Created `笔记/a/b.sh`");
    let file = workspace.join("笔记/a/b.sh");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o750)).unwrap();
    assert_has(write("one\ntwo\nsix\n").await.unwrap(), "Replaced `笔记/a/b.sh`");
    assert_eq!(fs::read_to_string(&file).unwrap(), "one\ntwo\nsix\n");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);

    assert_eq!(app.tool("list_directory", json!({})).await.unwrap(), "笔记/");
    assert_eq!(
        app.tool("list_directory", json!({"directory_path": "笔记/a"})).await.unwrap(),
        "笔记/a/b.sh (12 bytes)"
    );
    let part = json!({"file_path": "笔记/a/b.sh", "start_line": 2, "max_lines": 1});
    assert_eq!(
        app.tool("read_file", part).await.unwrap(),
        "two\n[Lines 2-2 of 3. Read on with start_line=3.]"
    );
    let as_another = json!({"file_path": "笔记/a/b.sh", "user_id": "other"});
    assert_has(app.tool("read_file", as_another).await.unwrap_err(), "does not exist");
}

#[tokio::test]
async fn a_refused_write_keeps_the_old_content() {
    let (app, workspace) = with_workspace().await;
    put(&workspace.join("notes.txt"), "kept");
    app.configure("[plugins.files]\nworkspace = 'read'").await;
    let write = app.tool("write_file", json!({"file_path": "notes.txt", "content": "lost"})).await;
    assert_has(write.unwrap_err(), "`workspace = \"write\"`");
    assert_eq!(app.tool("read_file", json!({"file_path": "notes.txt"})).await.unwrap(), "kept");
}

#[tokio::test]
async fn text_as_people_save_it_reads_like_clean_text() {
    let (app, workspace) = with_workspace().await;
    let clean = "import os\n\ndef 面积():\n    pass\n";
    let calls = [
        ("read_file", json!({"file_path": "a.py"})),
        ("analyze_file", json!({"file_path": "a.py"})),
        ("search_code", json!({"pattern": "^import os$", "directory_path": "a.py"})),
    ];
    for (tool, arguments) in calls {
        let with = async |bytes: &[u8]| {
            put(&workspace.join("a.py"), bytes);
            app.tool(tool, arguments.clone()).await
        };
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        assert_eq!(with(windows.as_bytes()).await.unwrap(), with(clean.as_bytes()).await.unwrap());
        assert_has(with(&b"# \xc4\xe3\xba\xc3"[..]).await.unwrap_err(), "is not UTF-8");
    }
}

#[tokio::test]
async fn no_path_or_link_leaves_the_workspace() {
    let (app, workspace) = with_workspace().await;
    let (outside, private) = (app.path("outside"), app.path("outside/private.py"));
    put(&private, "hidden = 1");
    symlink(&private, workspace.join("file.py")).unwrap();
    symlink("../../outside", workspace.join("door")).unwrap();
    symlink(outside.join("new.py"), workspace.join("dangling.py")).unwrap();

    let files = ["../../outside/private.py", "file.py", "door/private.py", "dangling.py"];
    let folders = ["..", "a/../../../outside", "door"];
    let calls = files.into_iter().flat_map(file_calls);
    for (tool, arguments) in calls.chain(folders.into_iter().flat_map(folder_calls)) {
        assert_has(app.tool(tool, arguments).await.unwrap_err(), "outside the workspace");
    }
    let through = json!({"file_path": "door/made/new.py", "content": ""});
    assert_has(app.tool("write_file", through).await.unwrap_err(), "`door` is a symbolic link");
    for (tool, arguments) in folder_calls(".") {
        let seen = app.tool(tool, arguments).await.unwrap();
        assert!(!seen.contains("private") && !seen.contains("hidden"), "{seen}");
    }

    // An absolute path starts at the workspace.
    for (tool, arguments) in folder_calls(outside.to_str().unwrap()) {
        assert_has(app.tool(tool, arguments).await.unwrap_err(), "does not exist");
    }
    let [read, _, write] = file_calls(private.to_str().unwrap());
    assert_has(app.tool(read.0, read.1).await.unwrap_err(), "does not exist");
    app.tool(write.0, write.1).await.unwrap();
    assert!(workspace.join(private.strip_prefix("/").unwrap()).is_file());

    assert_eq!(fs::read_to_string(&private).unwrap(), "hidden = 1");
    assert_eq!(outside.read_dir().unwrap().count(), 1);
}

#[tokio::test]
async fn the_code_tools_give_right_answers_on_this_repository() {
    let (app, workspace) = with_workspace().await;
    let folder = "plugins/tools/outline/src";
    let sources = copy(folder, &workspace);
    fs::copy(guests::repository().join(".gitignore"), workspace.join(".gitignore")).unwrap();
    put(&workspace.join("plugins/.ignore"), "*.rs\n!**/src/*.rs\n");
    for decoy in ["target/made.rs", "node_modules/a.rs", ".git/a.rs", "plugins/stray.rs"] {
        put(&workspace.join(decoy), "pub fn decoy() {}");
    }
    put(&workspace.join("binary"), "pub fn decoy() {}\0");

    let found = app.tool("find_files", json!({"name_pattern": "*.rs"})).await.unwrap();
    assert_eq!(found, sources.join("\n"));

    let mut public_functions = Vec::new();
    for path in &sources {
        let text = fs::read_to_string(workspace.join(path)).unwrap();
        let lines = text.lines().map(str::trim).enumerate();
        public_functions.extend(
            lines
                .filter(|(_, line)| line.starts_with("pub fn "))
                .map(|(index, line)| format!("{path}:{}: {line}", index + 1)),
        );
    }
    let search = json!({"pattern": r"^\s*PUB FN \w+", "max_results": 200});
    assert_eq!(app.tool("search_code", search).await.unwrap(), public_functions.join("\n"));
    let exact = json!({"pattern": "PUB FN", "case_sensitive": true});
    assert_has(app.tool("search_code", exact).await.unwrap(), "No line matches");

    let tree = app.tool("analyze_project_structure", json!({})).await.unwrap();
    assert_has(&tree, &format!("\n      src/ ({} files)\n[Shown to depth 4 of 5.", sources.len()));
    assert!(!tree.contains("target") && !tree.contains("node_modules"), "{tree}");

    let library = format!("{folder}/lib.rs");
    let outline = app.tool("analyze_file", json!({"file_path": library})).await.unwrap();
    let text = fs::read_to_string(workspace.join(&library)).unwrap();
    let line_of =
        |start: &str| text.lines().position(|it| it.trim().starts_with(start)).unwrap() + 1;
    assert_has(&outline, &format!("\n  node::Node (line {})", line_of("use node::Node")));
    assert_has(&outline, &format!("\n  struct Outline (lines {}-", line_of("pub struct Outline")));
    assert_has(&outline, &format!("\n    fn of (lines {}-", line_of("pub fn of")));
}
