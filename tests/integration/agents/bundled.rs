//! Each bundled agent does a task with its real tools, under the default grants.

use crate::support::dialogue::*;
use crate::support::*;

const SOURCE: &str = "def light(lamp):\n    return lamp.on()\n";

/// Has the agent make these calls in turn. Each must be offered, succeed and give the text beside it.
async fn perform(app: &App, agent: &str, steps: &[(&str, Value, &str)]) {
    for (tool, arguments, _) in steps {
        app.model.then(call(tool, arguments.clone()));
    }
    app.model.then(say("Done."));
    let run = app.run(json!({"message": "Do the task", "agent": agent})).await;
    assert_eq!((run.answer().as_str(), run.results().len()), ("Done.", steps.len()));
    let results = run.0.iter().filter(|event| event.name == "tool_result");
    for (result, (tool, _, expected)) in results.zip(steps) {
        assert!(app.model.last().tool_names().contains(tool), "{agent} lacks {tool}");
        assert_eq!(result.data["is_error"], false, "{result:?}");
        assert_has(&result.data["content"], expected);
    }
}

fn write(path: &'static str, content: &str) -> (&'static str, Value, &'static str) {
    ("write_file", json!({"file_path": path, "content": content}), path)
}

async fn with_source() -> App {
    let app = App::start().await;
    let (tool, arguments, _) = write("src/lamp.py", SOURCE);
    app.tool(tool, arguments).await.unwrap();
    app
}

#[tokio::test]
async fn the_assistant_and_the_analyst_calculate_and_read() {
    let app = App::start().await;
    let product = ("calculator", json!({"expression": "12*34"}), "408");
    perform(&app, "assistant", &[product.clone(), write("sales.csv", "lamps,408")]).await;
    let reading = ("read_file", json!({"file_path": "sales.csv"}), "lamps,408");
    perform(&app, "analysis", &[reading, product]).await;
}

#[tokio::test]
async fn chat_answers_with_no_tools() {
    let app = App::start().await;
    perform(&app, "chat", &[]).await;
    assert!(app.model.last().tool_names().is_empty());
}

#[tokio::test]
async fn code_understanding_reads_a_project_and_cannot_write() {
    let app = with_source().await;
    let steps = [
        ("analyze_project_structure", json!({}), "lamp.py"),
        ("find_files", json!({"name_pattern": "*.py"}), "src/lamp.py"),
        ("search_code", json!({"pattern": "def \\w+"}), "def light"),
        ("analyze_file", json!({"file_path": "src/lamp.py"}), "light"),
    ];
    perform(&app, "code-understanding", &steps).await;
    assert!(!app.model.last().tool_names().contains(&"write_file"));
}

#[tokio::test]
async fn documentation_writes_linked_wiki_pages() {
    let app = with_source().await;
    let steps = [
        ("read_file", json!({"file_path": "src/lamp.py"}), "def light"),
        write("wiki/lamps.md", "[Index](index.md)"),
        write("wiki/index.md", "[Lamps](lamps.md)"),
        ("list_directory", json!({"directory_path": "wiki"}), "lamps.md"),
    ];
    perform(&app, "documentation", &steps).await;
}

#[tokio::test]
async fn coding_changes_a_file() {
    let app = with_source().await;
    let steps = [
        ("search_code", json!({"pattern": "lamp.on"}), "src/lamp.py"),
        write("src/lamp.py", "def dim(lamp): ...\n"),
        ("analyze_file", json!({"file_path": "src/lamp.py"}), "dim"),
    ];
    perform(&app, "coding", &steps).await;
}

#[tokio::test]
async fn the_planner_looks_at_the_workspace_and_has_a_worker_change_it() {
    let app = with_source().await;
    let (tool, arguments, _) = write("NOTES.md", "Lamps light.");
    app.model
        .then(call("find_files", json!({"name_pattern": "*.py"})))
        .then(call(
            "run_plan",
            json!({"tasks": [{"title": "Write notes", "agent": "documentation"}]}),
        ))
        .then(call(tool, arguments))
        .always(|_| say("Done."));
    let results = app.run(json!({"message": "Document it", "agent": "planner"})).await.results();
    assert_has(&results[0], "src/lamp.py");
    assert_has(&results[1], "1 of 1 tasks completed");
    assert_has(
        app.tool("read_file", json!({"file_path": "NOTES.md"})).await.unwrap(),
        "Lamps light.",
    );
}

#[tokio::test]
async fn game_walkthrough_cites_a_fitting_passage_for_both_of_game_masters_questions() {
    let app = configured("").start().await;
    app.model.always(|_| say("见 [1]。"));
    for (question, document, section) in [
        ("风暴山丘城怎么打？", "史东薇尔城.md", "风暴山丘城怎么打：流程概览"),
        ("给我一个前期近战开荒路线", "前期近战开荒路线.md", "前期近战开荒路线"),
    ] {
        let request = json!({"message": question, "agent": "game-walkthrough", "stream": false});
        let run = app.post("/v1/runs", request).await.ok();
        let citations = run["citations"].as_array().unwrap();
        assert_eq!(citations[0]["document"], document);
        let answering = citations.iter().find(|it| it["section"][1] == section).expect(section);
        assert_has(&app.model.last().texts()[1], answering["text"].as_str().unwrap());
    }
}

#[tokio::test]
async fn game_walkthrough_searches_its_base_again_and_then_the_web() {
    let (setup, _search) = with_search("");
    let steps = [
        ("search_knowledge", json!({"query": "玛尔基特"}), "前期首领.md"),
        ("search_web_for_walkthrough", json!({"query": "lamp"}), "https://lamps.example/oil"),
    ];
    perform(&setup.start().await, "game-walkthrough", &steps).await;
}
