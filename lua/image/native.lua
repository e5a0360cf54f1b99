-- The C half of the package, in src/modules/image.

return require("gtrun.base.native")("image", "libpng-dev and libjpeg-dev")
