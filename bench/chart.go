package main

import (
	"bytes"
	"fmt"
	"html"
	"strings"
)

// result is a row of the table that has a target.
type result struct {
	what          string
	ratio, target float64
}

// drawChart shows each ratio as a share of its target, as SVG. It paints its
// own background, since an image cannot know that of its page.
func drawChart(results []result) []byte {
	const span, top, step, letterWidth, verdictWidth = 250, 70, 22, 7, 170
	const longest = 1.4 // times the target; a longer bar is cut
	left := 0
	for _, r := range results {
		left = max(left, letterWidth*len(r.what)+26)
	}
	width, bottom := left+int(span*longest)+verdictWidth, top+step*len(results)
	var svg bytes.Buffer
	fmt.Fprintf(&svg, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='13' role='img'>\n", width, bottom+16)
	svg.WriteString(`<title>Each measured ratio against its target</title>
<style>
rect{fill:#fff} text{fill:#1f2328} path{stroke:#1f2328} .met{fill:#0072b2} .missed{fill:#d55e00}
@media (prefers-color-scheme:dark){rect{fill:#0d1117} text{fill:#e6edf3} path{stroke:#e6edf3} .met{fill:#56b4e9} .missed{fill:#e69f00}}
</style>
<rect width='100%' height='100%' rx='6'/>
<text x='16' y='28' font-size='15' font-weight='bold'>Each ratio to its yardstick, as a share of its target; shorter is better</text>
`)
	for i, r := range results {
		y, class, verdict := top+step*i, "met", ""
		if r.ratio > r.target {
			class, verdict = "missed", ", missed"
		}
		fmt.Fprintf(&svg, "<text x='%d' y='%d' text-anchor='end'>%s</text>\n", left-10, y+15, html.EscapeString(strings.ReplaceAll(r.what, "`", "")))
		fmt.Fprintf(&svg, "<rect class='%s' x='%d' y='%d' width='%.0f' height='14'/>\n", class, left, y+4, span*min(r.ratio/r.target, longest))
		fmt.Fprintf(&svg, "<text x='%d' y='%d'>%.2f× of %g×%s</text>\n", left+int(span*longest)+8, y+15, r.ratio, r.target, verdict)
	}
	fmt.Fprintf(&svg, "<path d='M%d %d V%d' stroke-dasharray='4 3'/>\n", left+span, top-6, bottom+4)
	fmt.Fprintf(&svg, "<text x='%d' y='%d' text-anchor='middle'>target</text>\n</svg>\n", left+span, top-12)
	return svg.Bytes()
}
