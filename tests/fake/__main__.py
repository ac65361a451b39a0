import sys

import server

server.main(sys.argv[1:])
