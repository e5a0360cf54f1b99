-- The C half of the package, in src/modules/image.

return require("gt.native")("image", "libpng-dev and libjpeg-dev")
