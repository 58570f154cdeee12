# Prints the gnuplot program that draws the plots. Runs after results.awk.

# A column looks the same in every plot. The colours are Okabe and Ito's, which colour-blind readers tell apart.
function style(column,    c, peer, colours) {
    if (column == "floor") return "lines lc '#000000' dt 2 lw 1.2"
    if (column == "c-api") return "linespoints lc '#E69F00' lw 2 pt 5 ps 0.45"
    if (is_ours(column)) return "linespoints lc '#D55E00' lw 2.5 ps 0.55 " (column == "shim" ? "pt 7" : "pt 6 dt 3")
    for (c = 1; list["columns", c] != column; c++) peer += !is_ours(list["columns", c])
    split("#0072B2 #009E73 #56B4E9 #CC79A7 #777777 #332288", colours, " ")
    return "linespoints lc '" colours[peer % 6 + 1] "' lw 1.2 ps 0.5 pt " (4 + 2 * (peer % 6))
}

# One panel: seconds, or bytes a second, against size.
function panel(where, op, shape, rate,    sizes, c, column, i, ns, y, low, high, reach, points, plots, data) {
    sizes = "sizes " where " " shape
    for (c = list["columns " where]; c >= 1; c--) { # librma comes first, and is drawn on top
        column = list["columns " where, c]
        points = ""
        for (i = 1; i <= list[sizes]; i++) {
            if (!is_number(ns = cell(where, column, op, shape, list[sizes, i]))) continue
            y = rate ? 1e9 * list[sizes, i] / ns : ns / 1e9
            if (!low || y < low) low = y
            if (y > high) high = y
            points = points list[sizes, i] " " y "\n"
        }
        if (points == "") continue
        plots = plots (plots == "" ? "" : ", ") "'-' notitle with " style(column)
        data = data points "e\n"
    }
    if (plots == "") { print "set multiplot next"; return }
    print "set title '" op (shape == "contiguous" ? "" : ", " shape) (rate ? ": throughput" : ": time with flush") "'"
    print "set format y '%.0s %c" (rate ? "B/s" : "s") "'"
    print "set xrange [" list[sizes, 1] / 1.5 ":" list[sizes, list[sizes]] * 1.5 "]"
    print "set yrange [10 ** floor(log10(" low / 1.1 ")):" (high > 10 * low ? 1.5 * high : "10 ** ceil(log10(" high * 1.1 "))") "]"
    reach = list[sizes, list[sizes]] / list[sizes, 1]
    print "set xtics 1, " (reach > 1e5 ? 32 : reach > 1000 ? 16 : reach > 16 ? 4 : 2)
    printf "plot %s\n%s", plots, data
}

function begin_figure(where, kind, rows,    ops, height) {
    ops = list["ops " where]
    height = 260 * rows + 90
    print "reset\nset terminal " (format == "svg" ? "svg" : "pngcairo") " size " (ops > 2 ? 1080 : 760) "," height \
          " noenhanced background 'white' font 'sans," (format == "svg" ? 12 : 9) "'"
    print "set output '" plot_file(where, kind) "'\nset encoding utf8\nset micro"
    print "set logscale x 2\nset logscale y\nset format x '%.0b %BB'\nset grid lt 1 lc '#dddddd' lw 0.6"
    print "set border 3\nset tics nomirror\nunset mxtics\nset title offset 0, -0.5"
    print "set multiplot title '" where "' font 'sans,14' layout " rows "," ops " margins char 11, char 3, char 6, char 5" \
          " spacing char 13, char 5"
}

# The legend is a plot of nothing along the bottom.
function end_figure(where,    c, column, plots) {
    for (c = 1; c <= list["columns " where]; c++) {
        column = list["columns " where, c]
        plots = plots ", keyentry title '" (is_ours(column) ? "librma " : "") column "' with " style(column)
    }
    print "unset title\nunset tics\nunset border\nunset grid\nunset logscale\nset margins 0, 0, 0, 0"
    print "set origin 0, 0\nset size 1, 1\nset key at screen 0.5, char 1.5 center center horizontal Left reverse samplen 2"
    print "plot [0:1] [0:1] 2 notitle" plots "\nunset multiplot"
}

function row(where, shape, rate,    o) {
    for (o = 1; o <= list["ops " where]; o++) panel(where, list["ops " where, o], shape, rate)
}

END {
    for (w = 1; w <= list["wheres"]; w++) {
        where = list["wheres", w]
        if (("shapes " where, "contiguous") in listed) {
            begin_figure(where, "contiguous", 2)
            row(where, "contiguous", 0)
            row(where, "contiguous", 1)
            end_figure(where)
        }
        if (!list["gapped " where]) continue
        begin_figure(where, "shapes", list["gapped " where])
        for (s = 1; s <= list["gapped " where]; s++) row(where, list["gapped " where, s], 1)
        end_figure(where)
    }
}
