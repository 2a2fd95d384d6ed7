package server_test

import (
	"bytes"
	"context"
	"mime/multipart"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/millrace-project/millrace/internal/testenv"
)

// markup would leave a trace if it were ever parsed. The test module's help has the same.
const markup = `<img src=x onerror=document.title=1><b id=injected>`

type browser struct {
	*rig
	ctx context.Context
}

func (r *rig) browse() *browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(testenv.Program(r.T, "chromium")), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(2*time.Minute), chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	r.Cleanup(func() { closeTab(); closeBrowser(); stop() })
	b := &browser{r, ctx}
	b.steps(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(r.url))
	return b
}

func (b *browser) steps(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	b.ok(chromedp.Do(b.ctx, steps...))
}

func (b *browser) eval(script string) string {
	b.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	b.ok(err)
	return text
}

// shows waits until the visible text of an element has all the words, with white space as single spaces.
func (b *browser) shows(selector string, words ...string) {
	b.Helper()
	for _, word := range words {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
			if strings.Contains(strings.Join(strings.Fields(b.eval("document.querySelector('"+selector+"')?.innerText")), " "), word) {
				break
			} else if time.Now().After(deadline) {
				b.Fatalf("%s never showed %q:\n%s", selector, word, b.eval("document.body.innerText"))
			}
		}
	}
	if got := b.eval("[document.title, document.querySelectorAll('#injected, main img').length]"); got != "Millrace,0" {
		b.Fatalf("text became markup: %s", got)
	}
}

func (b *browser) press(label string) {
	b.Helper()
	b.eval("[...document.querySelectorAll('button, a')].find(e => e.checkVisibility() && e.innerText == '" + label + "').click()")
}

func (b *browser) signIn(token string) {
	b.steps(chromedp.SendKeys(chromedp.CSS("#token"), token), chromedp.Click(chromedp.CSS("#sign-in button")))
}

func (b *browser) choose(input, name string, content []byte) {
	b.write(name, content)
	b.steps(chromedp.SetUploadFiles(chromedp.CSS(input), []string{b.path(name)}))
}

// screenshot saves the page, if MILLRACE_SCREENSHOTS names a folder. That is how the README's is made.
func (b *browser) screenshot(name string) {
	if dir := os.Getenv("MILLRACE_SCREENSHOTS"); dir != "" {
		png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		b.ok(err)
		b.ok(os.WriteFile(dir+"/"+name+".png", png, 0o600))
	}
}

const orderChanges = `_change_type,id,name,email,status,qty,price_cents
+I,1,First User,first@example.com,new,2,450
+I,2,Second User,second@example.org,new,1,1200
-U,1,First User,first@example.com,new,2,450
+U,1,First User,first@example.com,paid,3,450
-U,2,Second User,second@example.org,new,1,1200
+U,2,Second User,second@example.org,cancelled,1,1200
+I,3,Third User,third@example.net,new,9007199254740993,9900
`

func TestThePage(t *testing.T) {
	r := serve(t)
	b, version := r.browse(), testenv.Versions(t)
	b.signIn("wrong")
	b.shows("#problem", "unknown")
	b.signIn(admin)
	b.shows("#result", "Drop in a module")

	orders, err := os.ReadFile(testenv.Guest(t, "examples/orders"))
	b.ok(err)
	b.choose("#module", "orders.wasm", orders)
	b.shows("#result", "Now drop in a sample")
	b.steps(chromedp.SendKeys(chromedp.CSS("#key"), "id"))
	b.choose("#sample", "changes.csv", []byte(orderChanges))
	b.shows(".card.before", "7 rows", "email STRING replaced", "9007199254740993")
	b.shows(".card.after", "name STRING untouched", "total_cents BIGINT ƒ orders", "+U 1 First User f***@example.com paid", "-D 2 Second User")
	b.shows("#failures", "1 row", "8 orders")
	b.shows(".figures", "7 rows in 5 rows out 1 failed", "ms orders")
	b.screenshot("page")
	r.do(admin, "GET /v1/modules", "").is(200, "[]")

	// Markup in a description, a column's name, a cell, an error and a job's name.
	b.eval("document.getElementById('key').value = ''")
	b.choose("#module", "tag.wasm", version("A"))
	b.shows("#result", markup)
	b.eval("(files => { files.items.add(new File(['k," + markup + "\\n1," + markup + "'], 'odd.csv'));" +
		"document.dispatchEvent(new DragEvent('drop', {dataTransfer: files})) })(new DataTransfer())")
	b.shows(".card.after", markup+" STRING untouched", "+I 1 "+markup+" A")
	b.eval("document.getElementById('specs').value += '\\nFieldRename {specific: [{field_name: v, target_name: w}, {field_name: k, target_name: n}]}'")
	b.press("Run")
	b.shows(".card.after", "n BIGINT ← k", "w STRING ƒ tag")
	b.eval("document.getElementById('specs').value = '" + markup + "'")
	b.press("Run")
	b.shows("#result .problem", markup)

	b.press("Store as tag")
	b.shows("#modules", "tag@1current", markup)
	r.local("sql", "CREATE TABLE src (k BIGINT); INSERT INTO src VALUES (1), (2)")
	r.do(admin, "POST /v1/jobs?name=%3Cb%20id=injected%3E", copyJob).is(201)
	r.do(admin, "PUT /v1/modules/tag", string(version("B"))).is(201)
	b.press("Jobs")
	b.shows("#jobs", "<b id=injected> running tag@1 (2 is current) 2 2 0")
	b.await("a throughput", func() bool {
		r.local("sql", "INSERT INTO src VALUES (3), (4), (5), (6), (7), (8), (9)")
		return b.eval("document.querySelector('.rate').innerText") != "0"
	})
	b.press("Details")
	b.shows("#jobs", "Log of")
	b.screenshot("jobs")
	b.press("Swap")
	b.shows("#jobs", "running tag@2")
	b.press("Modules")
	b.shows("#modules", "tag@2current")
	b.screenshot("modules")
	b.press("Make current")
	b.shows("#modules", "tag@1current")
}

func TestAPreviewIsAsConfinedAsAnApply(t *testing.T) {
	r := serve(t)
	author, version := r.token("one", "author"), testenv.Versions(t)
	r.do(admin, "PUT /v1/modules/theirs", string(version("A"))).is(201)
	preview := func(query, module, sample string) answer {
		var body bytes.Buffer
		form := multipart.NewWriter(&body)
		for part, content := range map[string]string{"module": module, "sample": sample} {
			if content != "" {
				w, err := form.CreateFormFile(part, "mine.wasm")
				r.ok(err)
				_, err = w.Write([]byte(content))
				r.ok(err)
			}
		}
		r.ok(form.Close())
		request := r.request(author, "POST /v1/preview?"+query, &body)
		request.Header.Set("Content-Type", form.FormDataContentType())
		response, err := r.http.Do(request)
		r.ok(err)
		return r.read(response)
	}
	preview("t=mine", string(version("F")), numbers(1000)).is(200, `"total_rows":900`, `{"position":11,"stage":"mine","reason":"k is round"}`, "[mine] failing on")
	preview("t=theirs", "", numbers(1)).is(200, `"after":[]`, `"transforms":[]`, "there is no transform")
	preview("t=./log", "", numbers(1)).is(200, "never a path")
	preview("t=mine", "no module", numbers(1)).is(400, "mine: ")
	preview("", "", strings.Repeat("k\n", 5<<20)).is(413, "sample")
	r.do(author, "POST /v1/preview", numbers(1)).is(400, "must be a form")
	r.do(author, "GET /v1/modules", "").is(200, "[]")
}
