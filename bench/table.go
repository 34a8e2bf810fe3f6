//go:build linux

package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

func quantile(figures []float64, q float64) float64 {
	return slices.Sorted(slices.Values(figures))[int(q*float64(len(figures)))]
}

func median(figures []float64) float64 { return quantile(figures, 0.5) }

// figure keeps three significant digits, and all of a larger number's.
func figure(n float64) string {
	if n >= 100 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	return strconv.FormatFloat(n, 'g', 3, 64)
}

func spread(figures []float64) string {
	return fmt.Sprintf("%s (%s–%s)", figure(median(figures)), figure(slices.Min(figures)), figure(slices.Max(figures)))
}

func times(ratio float64) string { return figure(ratio) + "x" }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

// printTable prints Markdown. The first row is the header.
func printTable(rows [][]string) {
	for i, row := range rows {
		fmt.Println("| " + strings.Join(row, " | ") + " |")
		if i == 0 {
			fmt.Println(strings.Repeat("|---", len(row)) + "|")
		}
	}
	fmt.Println()
}
