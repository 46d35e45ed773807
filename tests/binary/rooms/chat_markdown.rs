//! The HTML of a chat room's messages.

use super::{chat::open_chat, party::Party, *};

fn html_of(chat: &Party, markdown: &str) -> String {
    assert_eq!(say(chat.server, &chat.seats[0], "room", markdown)["stopped"], Value::Null);
    let line = chat.server.get(&chat.watcher, "/v1/room/lines?limit=1").ok()["lines"][0].take();
    assert_eq!(line["text"], markdown);
    text(&line["html"])
}

#[test]
fn markdown_is_rendered_and_nothing_in_it_runs_or_loads() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 1);
    for (markdown, html) in [
        ("**a** _b_ ~~c~~ `<d>`", "<p><strong>a</strong> <em>b</em> <del>c</del> <code>&lt;d&gt;</code></p>"),
        ("one\ntwo", "<p>one<br />two</p>"),
        ("- a\n- b", "<ul><li>a</li><li>b</li></ul>"),
        ("```js\tx\nhttps://a.example\n```", "<pre><code>https://a.example</code></pre>"),
        ("|a|\n|-:|\n|b|", "<table><thead><tr><th>a</th></tr></thead><tbody><tr><td>b</td></tr></tbody></table>"),
        ("[a](HTTPS://a.example/?b=\"c\")", "<p><a href=\"HTTPS://a.example/?b=%22c%22\">a</a></p>"),
        ("See https://a.example/b_c.", "<p>See <a href=\"https://a.example/b_c\">https://a.example/b_c</a>.</p>"),
        ("[https://b.example](https://a.example)", "<p><a href=\"https://a.example\">https://b.example</a></p>"),
        ("<script>alert(1)</script>", "<p>&lt;script&gt;alert(1)&lt;/script&gt;</p>"),
        ("a <img src=x onerror=alert(1)>", "<p>a &lt;img src=x onerror=alert(1)&gt;</p>"),
        ("[a](javascript:alert(1))", "<p>a</p>"),
        ("[a](&#106;avascript:alert(1)) [b](data:text/html,c)", "<p>a b</p>"),
        (
            "[a](//a.example) [b](/v1/feed) <javascript:alert(1)> ftp://a.example",
            "<p>a b javascript:alert(1) ftp://a.example</p>",
        ),
        ("[a][r]\n\n[r]: vbscript:b", "<p>a</p>"),
        ("[ERROR]: timeout\n[ERROR]: *again*", "<p>[ERROR]: timeout<br />[ERROR]: <em>again</em></p>"),
        ("[a]: é\n\n[a]: c", "<p>[a]: é<br /><br />[a]: c</p>"),
        ("> [a]: b\n\n  [c]: d", "<blockquote><p>[a]: b</p></blockquote><p>[c]: d</p>"),
        ("![a *cat*](https://a.example/cat.png)", "<p>a <em>cat</em></p>"),
        ("[![a](https://a.example/b.png)](https://a.example)", "<p><a href=\"https://a.example\">a</a></p>"),
    ] {
        assert_eq!(html_of(&chat, markdown).replace('\n', ""), html);
    }
}

#[test]
fn markdown_that_is_too_deep_or_too_expansive_is_shown_as_written() {
    let server = TestServer::start(UNPACED);
    let chat = open_chat(&server, 1);
    for markdown in [
        format!("{} deep", ">".repeat(7000)),
        format!("{}deep", "- ".repeat(3000)),
        format!("{0}a{0}", "*".repeat(3000)),
        format!("{}\n\n[a]: https://a.example/{}", "[a] ".repeat(1000), "b".repeat(3000)),
        format!("{}\n{}\n{}", "|a".repeat(1000), "|-".repeat(1000), "|b\n".repeat(1000)),
    ] {
        let as_written = markdown.replace('>', "&gt;").replace('\n', "<br />\n");
        assert!(html_of(&chat, &markdown) == format!("<p>{as_written}</p>\n"), "{}", &markdown[..20]);
    }
}
