/* Makevars puts this before every file. A fused multiply-add rounds once where other builds round
 * twice, and CRAN allows no package the flag that turns it off. */
#if defined(__clang__)
#pragma STDC FP_CONTRACT OFF
#elif defined(__GNUC__)
#pragma GCC optimize("fp-contract=off")
#endif
