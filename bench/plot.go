package main

import (
	"bytes"
	"fmt"
	"math"
	"time"
)

// plotCrossover draws each route's time against the size of the tail, as SVG.
func plotCrossover(cells []cell) []byte {
	const width, height, left, right, top, bottom = 680, 380, 70, 540, 50, 320
	var slowest time.Duration
	for _, c := range cells {
		slowest = max(slowest, c.native, c.oltp, c.auto)
	}
	step := math.Pow(10, math.Floor(math.Log10(slowest.Seconds()))) / 2
	ceiling := math.Ceil(slowest.Seconds()/step) * step
	first, last := math.Log(float64(cells[0].chosen.Tail)), math.Log(float64(cells[len(cells)-1].chosen.Tail))
	x := func(c cell) float64 { return left + (right-left)*(math.Log(float64(c.chosen.Tail))-first)/(last-first) }
	y := func(seconds float64) float64 { return bottom - (bottom-top)*seconds/ceiling }

	var svg bytes.Buffer
	label := func(x, y float64, anchor, colour, text string) {
		fmt.Fprintf(&svg, "<text x='%.0f' y='%.0f' text-anchor='%s' fill='%s'>%s</text>\n", x, y, anchor, colour, text)
	}
	fmt.Fprintf(&svg, "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' font-size='13'>\n", width, height)
	svg.WriteString("<rect width='100%' height='100%' fill='white'/>\n")
	label(left, 26, "start", "black", fmt.Sprintf("A tiered join of %d days of orders, by the route of its tail", plottedDays))
	for i := 0.0; i*step < ceiling+step/2; i++ {
		fmt.Fprintf(&svg, "<path d='M%d %.0f H%d' stroke='#ddd'/>\n", left, y(i*step), right)
		label(left-8, y(i*step)+4, "end", "#444", fmt.Sprintf("%.2f s", i*step))
	}
	for _, c := range cells {
		label(x(c), bottom+20, "middle", "#444", fmt.Sprint(c.chosen.Tail))
	}
	label((left+right)/2, bottom+44, "middle", "#444", "keys in the tail (logarithmic)")
	for i, series := range []struct {
		name, colour, dashes string
		time                 func(cell) time.Duration
	}{
		{"--route native", "#0072b2", "none", func(c cell) time.Duration { return c.native }},
		{"--route oltp", "#d55e00", "none", func(c cell) time.Duration { return c.oltp }},
		{"chosen by cost", "black", "4 4", func(c cell) time.Duration { return c.auto }},
	} {
		fmt.Fprintf(&svg, "<polyline fill='none' stroke-width='2' stroke='%s' stroke-dasharray='%s' points='", series.colour, series.dashes)
		for _, c := range cells {
			fmt.Fprintf(&svg, "%.0f,%.0f ", x(c), y(series.time(c).Seconds()))
		}
		svg.WriteString("'/>\n")
		label(right+16, float64(top+10+20*i), "start", series.colour, series.name)
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}
