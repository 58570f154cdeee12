# Draws the speed-ups of MPI's calls as bars, in a panel for each place and flavour. Runs after calls.awk.
# It writes the SVG itself, since gnuplot's is several times as large.

BEGIN { WIDTH = 800; LABELS = 212; TOP = 86; ROW = 18; FIGURE = 30 }

function draw(element) { print element >CHART }
function label(x, y, class, text) {
    draw(sprintf("<text x=\"%.0f\" y=\"%d\"%s>%s</text>", x, y, class == "" ? "" : " class=\"" class "\"", text))
}

# A bar leaves the line of equal speed to the right for a gain and to the left for a loss.
function draw_bar(axis, y, ratio, class,    width) {
    if (is_number(ratio)) {
        width = scale * log(ratio)
        draw(sprintf("<path d=\"M%.0f %dh%.1f\" class=\"%s\"/>", axis, y - 4, width, width < 0 ? "loss" : "gain"))
    }
    label(axis + 3 + (width > 0 ? width : 0), y, class, ratio_text(ratio))
}

# Finds how far each panel's bars reach, and the one scale at which all panels fill the width.
function lay_out(    w, n, ratio, reach, total) {
    for (w = 1; w <= panels; w++) {
        for (n = 1; n <= rows; n++) {
            if (!is_number(ratio = speed_up(list["mpi wheres", w], list["bars", n]))) continue
            reach = log(ratio)
            if (reach > right[w]) right[w] = reach
            if (-reach > left[w]) left[w] = -reach
        }
        if (right[w] < log(4)) right[w] = log(4) # room for the heading
        total += left[w] + right[w]
    }
    scale = (WIDTH - LABELS - panels * (FIGURE + 6)) / total
}

END {
    for (n = 1; n <= list["mpi calls"]; n++)
        if (list["mpi calls", n] != BUSY) enlist("bars", list["mpi calls", n])
    if (!(panels = list["mpi wheres"])) exit
    rows = list["bars"]
    lay_out()
    bottom = TOP + ROW * rows + 6
    draw("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"" WIDTH "\" height=\"" bottom + 14 "\" viewBox=\"0 0 " WIDTH " " \
         bottom + 14 "\" font-family=\"Helvetica,Arial,sans-serif\" font-size=\"12\">")
    draw("<style>.gain,.loss{stroke-width:12;stroke:#0072B2}.loss{stroke:#D55E00}.bold{font-weight:bold}</style>")
    draw("<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>")
    draw("<text x=\"8\" y=\"22\" font-size=\"15\" class=\"bold\">librma's speed-up over the fastest MPI for each call" \
         " (logarithmic bars)</text>")
    for (n = 1; n <= rows; n++) {
        y = TOP + ROW * (n - 1)
        if (n % 2) draw("<rect y=\"" y - 13 "\" width=\"" WIDTH "\" height=\"" ROW "\" fill=\"#f2f2f2\"/>")
        label(8, y, "", title[list["bars", n]])
    }
    label(8, bottom, "bold", "Geometric mean")
    x = LABELS
    for (w = 1; w <= panels; w++) {
        split(where = list["mpi wheres", w], words, "/")
        x += scale * left[w]
        label(x, TOP - 36, "", words[1] == "node" ? "One node" : "Two hosts")
        label(x, TOP - 21, "bold", words[2])
        for (n = 1; n <= rows; n++) draw_bar(x, TOP + ROW * (n - 1), speed_up(where, list["bars", n]), "")
        draw_bar(x, bottom, mean[where], "bold")
        draw(sprintf("<path d=\"M%.0f %dV%d\" stroke=\"#555\"/>", x, TOP - 13, bottom + 5))
        x += scale * right[w] + FIGURE + 6
    }
    draw("</svg>")
}
