-- Scripts load this to get iterm.dot.

return require("iterm").dot
