//! The Skill Hub.

use reqwest::Method;

use super::client::*;
use crate::support::*;

const ADA: (&str, &str) = ("userId", "ada");

#[tokio::test]
async fn a_skill_is_published_updated_shared_downloaded_and_deleted() {
    let app = App::start().await;
    let published = data(publish(&app, &[ADA, ("tags", "Writing, verse")], "poems").await);
    assert_eq!(
        keys(&published),
        "authorId skillName description tags visibility updatedAt version content files warnings"
    );
    assert_eq!(published["tags"], json!(["verse", "writing"]));
    assert_eq!(column(&published["files"], "fileName"), ["SKILL.md", "notes.txt"]);
    assert_has(message(publish(&app, &[ADA], "poems").await, 400), "PUT /skill/poems");
    assert_eq!(data(app.get("/skill/mine/poems?userId=ada").await), published);
    assert_eq!(column(&data(app.get("/skill/mine?userId=ada").await), "skillName"), ["poems"]);
    assert_has(app.get("/v1/skills?user_id=ada").await.ok(), "poems");
    message(app.get("/skill/ada/poems").await, 404);

    let (second, misnamed) = (skill_file("poems", "Second words."), skill_file("prose", "x"));
    let update = async |path: &str, file: &[u8]| {
        form(&app, Method::PUT, path, &[ADA], &[("SKILL.md", file)]).await
    };
    data(update("/skill/poems", &second).await);
    message(update("/skill/poems", &misnamed).await, 400);
    message(update("/skill/prose", &misnamed).await, 404);

    message(app.patch("/skill/poems/visibility", json!({"userId": "ada"})).await, 400);
    let shared = json!({"userId": "ada", "visibility": "public"});
    assert_eq!(data(app.patch("/skill/poems/visibility", shared).await)["visibility"], "public");
    assert_has(&data(app.get("/skill/ada/poems").await)["content"], "Second words.");
    let archive = app.request(Method::GET, "/skill/ada/poems/download").send().await.unwrap();
    assert_eq!(archive.headers()["content-type"], "application/zip");
    let archive = archive.bytes().await.unwrap();
    let files: [(&str, &[u8]); 1] = [("poems.zip", &archive)];
    let copy = data(form(&app, Method::POST, "/skill/publish?userId=bo", &[], &files).await);
    assert_has(&copy["content"], "Second words.");

    message(app.delete("/skill/poems?userId=ada").await, 200);
    message(app.get("/skill/ada/poems/download").await, 404);
    assert_eq!(data(app.get("/skill/mine?userId=ada").await), json!([]));
}

#[tokio::test]
async fn public_skills_are_explored_by_page_and_tag_whatever_their_names() {
    let app = App::start().await;
    for (name, tags) in [("explore", "a"), ("visibility", "b"), ("mine", "a,b")] {
        data(publish(&app, &[ADA, ("visibility", "public"), ("tags", tags)], name).await);
    }
    data(publish(&app, &[ADA], "hidden").await);
    let explore = async |query: &str| data(app.get(&format!("/skill/explore?{query}")).await);

    let page = explore("pageNum=1&pageSize=20").await;
    assert_eq!(keys(&page), "total pageNum pageSize list");
    assert_eq!(column(&page["list"], "skillName"), ["mine", "visibility", "explore"]);
    let page = explore("pageNum=2&pageSize=2").await;
    assert_eq!(page["total"], 3);
    assert_eq!(column(&page["list"], "skillName"), ["explore"]);
    assert_eq!(explore("pageNum=9").await["list"], json!([]));
    assert_eq!(column(&explore("tag=a").await["list"], "skillName"), ["mine", "explore"]);

    assert_eq!(data(app.get("/skill/ada/visibility").await)["authorId"], "ada");
    data(app.patch("/skill/mine/visibility?userId=ada&visibility=private", json!({})).await);
    message(app.delete("/skill/explore?userId=ada").await, 200);
    assert_eq!(explore("").await["total"], 1);
}
