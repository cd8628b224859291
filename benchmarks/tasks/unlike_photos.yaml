# The tasks of the study `refining`: pictures that are unlike everyday photos.
solar mono→poly:
  source: solar/mono
  target: solar/poly
steel neu→xsdd:
  source: steel/neu
  target: steel/xsdd
cracks bridges→brickwork:
  source: cracks/bridges
  target: cracks/brickwork
chest_xray adults→children:
  source: chest_xray/adults
  target: chest_xray/children
