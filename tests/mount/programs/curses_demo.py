"""An ncurses program: boxes, colours, wide characters, a scrolling window, long runs."""
import curses


def draw(screen):
    curses.init_pair(1, curses.COLOR_YELLOW, curses.COLOR_BLUE)
    rows, cols = screen.getmaxyx()
    screen.addstr(0, 0, "=" * cols)
    screen.addstr(1, 4, "größe 日本語 → end", curses.color_pair(1) | curses.A_BOLD)
    screen.addstr(rows - 1, cols - 20, "bottom right")
    screen.refresh()
    window = curses.newwin(8, 30, 4, 10)
    window.scrollok(True)
    window.idlok(True)
    for number in range(20):
        window.addstr(f"row {number} " + "." * number + "\n")
        window.refresh()
    frame = curses.newwin(5, 24, 14, 50)
    frame.box()
    frame.addstr(2, 2, "drawn")
    frame.getch()


curses.wrapper(draw)
