//! Pictures, input and the event bridge.

use super::*;

fn shows(picture: &RgbaImage, x: u32, y: u32, colour: [u8; 4]) -> bool {
    let pixel = picture.get_pixel_checked(x, y);
    pixel.is_some_and(|pixel| (0..4).all(|part| pixel[part].abs_diff(colour[part]) < 8))
}

#[test]
fn frames_come_only_when_a_page_changes_and_end_with_its_last_state() {
    let Some(setup) = Setup::new(Trust::Public) else {
        return;
    };
    let mut web = setup.start();
    web.open(1, request("data:text/html,<body bgcolor=red>"));
    let red = web.expect_picture(1, |picture| shows(picture, 319, 199, [255, 0, 0, 255]));
    assert_eq!(red.size, [320, 200]);
    let first = red.file.path().to_owned();
    assert!(!first.starts_with(web.folder.path()));
    let folder = first.parent().unwrap();
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o77, 0);

    let written = web.browser.frame_counts().written;
    web.run(1, "new Promise((done) => setTimeout(done, 1000))");
    assert_eq!(web.browser.frame_counts().written, written);

    // The browser holds most of these changes back, and the last is among them.
    let (began, interval) = (Instant::now(), Duration::from_millis(400));
    web.browser.send(id(1), PageCommand::SetInterval(interval));
    web.run(
        1,
        "(async () => { for (let step = 0; step <= 30; step++) {
            document.body.style.background = step < 30 ? `rgb(0, ${step * 8}, 0)` : 'blue';
            await new Promise(requestAnimationFrame);
        } })()",
    );
    web.expect_picture(1, |picture| shows(picture, 0, 0, [0, 0, 255, 255]));
    let most = began.elapsed().div_duration_f32(interval) as u64 + 1;
    assert!(web.browser.frame_counts().written - written <= most);
    assert!(first.exists());
    drop(red);
    assert!(!first.exists());

    for (size, frame) in [([900, 50], [900, 50]), ([8192, 256], [2048, 64])] {
        web.browser.send(id(1), PageCommand::Resize(size));
        web.expect_picture(1, |picture| {
            <[u32; 2]>::from(picture.dimensions()) == frame
                && shows(picture, frame[0] - 1, frame[1] - 1, [0, 0, 255, 255])
        });
    }

    let square = "data:text/html,<body style='margin:0'><div style='width:50px;height:50px;background:lime'>";
    let mut clear = request(square);
    clear.is_transparent = true;
    web.open(2, clear);
    web.expect_picture(2, |picture| {
        shows(picture, 9, 9, [0, 255, 0, 255]) && shows(picture, 99, 99, [0; 4])
    });

    drop(web);
    eventually("the frames are deleted", || {
        (!folder.exists()).then_some(())
    });
}

#[test]
fn a_page_takes_input_and_talks_to_scripts() {
    let Some(setup) = Setup::new(Trust::PrivateNetwork) else {
        return;
    };
    let server = Server::start(PRIVATE, |visit| {
        match visit.path {
        "/inner" => html(
            "<body style='margin:0'><textarea style='width:99vw;height:90vh' \
             oninput='parent.postMessage(value, `*`)'></textarea>",
        ),
        _ => html(
            "<style>body > * { position: fixed; left: 0; width: 100px; height: 50px }</style>
            <body style='height:2000px'><input id=field style='top:0'>
            <button style='top:100px' onclick='EventBridge.emitWebEvent(`click ${event.detail}`)'></button>
            <select id=list style='top:0;left:220px'><option>a<option style='background:red;height:90px'>b</select>
            <script>
                var EventBridge;
                EventBridge.emitWebEvent('at once');
                const echo = (message) => message.run || EventBridge.emitWebEvent([message]);
                const channel = new QWebChannel(qt.webChannelTransport, () => {
                    channel.objects.eventBridge.scriptEventReceived.connect(echo);
                    channel.objects.eventBridgeWrapper.eventBridge.emitWebEvent('by channel');
                });
                onmessage = ({ data }) => EventBridge.emitWebEvent(data);
            </script>",
        ),
    }
    });
    let mut web = setup.start();
    web.open(1, request(server.url("/")));
    web.expect(1, PageEvent::Navigated(server.url("/")));
    web.expect(1, PageEvent::WebEvent("at once".into()));
    web.expect(1, PageEvent::WebEvent("by channel".into()));
    for message in [json!("\"); é\0\u{2028}"), json!({ "__proto__": [1, null] })] {
        web.browser
            .send(id(1), PageCommand::ScriptEvent(message.clone()));
        web.expect(1, PageEvent::WebEvent(json!([message])));
    }
    web.expect_picture(1, |_| true);

    web.click(1, 0.1, 0.1);
    web.expect(1, PageEvent::TextFocus(true));
    let press = |web: &Fixture, key| web.input(1, PageInput::Key(key, PageModifiers::default()));
    "Hé.x"
        .chars()
        .for_each(|letter| press(&web, PageKey::Character(letter)));
    press(&web, PageKey::ArrowLeft);
    press(&web, PageKey::Backspace);
    web.expect_value(1, "field.value", "Héx");
    let control = PageModifiers {
        control: true,
        ..PageModifiers::default()
    };
    web.input(1, PageInput::Key(PageKey::Character('a'), control));
    web.input(1, PageInput::Text("pasted".into()));
    web.expect_value(1, "field.value", "pasted");
    web.click(1, 0.1, 0.6);
    web.expect(1, PageEvent::WebEvent("click 1".into()));
    web.expect(1, PageEvent::TextFocus(false));
    web.expect_value(1, "document.querySelector('button:hover') !== null", true);
    web.input(1, PageInput::Leave);
    web.expect_value(1, "document.querySelector('button:hover') !== null", false);

    let (at, pixels) = (Vec2::splat(0.5), Vec2::new(0.0, 120.0));
    web.input(1, PageInput::Scroll { at, pixels });
    web.expect_value(1, "scrollY", 120);

    web.click(1, 0.8, 0.1);
    web.expect_picture(1, |picture| shows(picture, 280, 150, [255, 0, 0, 255]));
    web.click(1, 0.85, 0.75);
    web.expect_value(1, "list.value", "b");

    // A frame from another site has a process of its own.
    let inner = format!("http://localhost:{}/inner", server.address.port());
    let add_frame = format!(
        "new Promise((onload) => document.body.append(Object.assign(document.createElement('iframe'),
            {{ src: '{inner}', style: 'top:0;left:110px;background:lime', onload }}))).then(() => 0)"
    );
    web.run(1, &add_frame);
    web.expect_picture(1, |picture| shows(picture, 150, 50, [0, 255, 0, 255]));
    web.run(1, "field.focus()");
    web.expect(1, PageEvent::TextFocus(true));
    web.run(1, "field.remove()");
    web.expect(1, PageEvent::TextFocus(false));
    web.click(1, 0.45, 0.1);
    web.expect(1, PageEvent::TextFocus(true));
    press(&web, PageKey::Character('z'));
    web.expect(1, PageEvent::WebEvent("z".into()));

    web.begin(1, "location = '/next#part'");
    web.expect(1, PageEvent::Navigated(server.url("/next#part")));
    web.expect(1, PageEvent::TextFocus(false));
    web.expect(1, PageEvent::WebEvent("ready".into()));
    let alt = PageModifiers {
        alt: true,
        ..PageModifiers::default()
    };
    web.input(1, PageInput::Key(PageKey::ArrowLeft, alt));
    web.expect(1, PageEvent::Navigated(server.url("/")));
}

#[test]
fn a_page_has_its_user_agent_and_a_pressed_link_or_form_for_a_new_window_opens_in_place() {
    let Some(setup) = Setup::new(Trust::PrivateNetwork) else {
        return;
    };
    let link = "<a href=/next target=_BLANK style=position:fixed;inset:0></a>";
    let form = "<form action=/sent target=_blank><button style=position:fixed;inset:0;width:100%;height:100%>";
    let site = Server::start(std::net::Ipv4Addr::LOCALHOST, move |visit| {
        html(if visit.path == "/" { link } else { form })
    });
    let mut web = setup.start();
    let user_agent = Some("Kiosk".into());
    web.open(
        1,
        PageRequest {
            user_agent,
            ..request(site.url("/"))
        },
    );
    assert_eq!(web.run(1, "navigator.userAgent"), "Kiosk");
    web.expect_picture(1, |_| true);
    web.click(1, 0.5, 0.5);
    web.expect(1, PageEvent::Navigated(site.url("/next")));
    web.expect(1, PageEvent::WebEvent("ready".into()));
    web.run(
        1,
        "document.body.bgColor = 'red'; document.querySelector('button').style.opacity = 0",
    );
    web.expect_picture(1, |picture| shows(picture, 9, 9, [255, 0, 0, 255]));
    web.click(1, 0.5, 0.5);
    web.expect(1, PageEvent::Navigated(site.url("/sent?")));
}
