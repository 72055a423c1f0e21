// Written by scripts/fit_polynomials.py. Polynomials start with the constant term.
#pragma once

#include <array>
#include <cstdint>
#include <span>

namespace separatrix::ir::math::tables {

struct Table {
  std::span<const double> f32;
  std::span<const double> f64;
};

/// sin x = x + x^3 P(x^2) for |x| <= pi/2.
inline constexpr std::array sin_half_turn_f32 = {-0.16666659712791443, 0.00833306834101677,
                                                 -0.00019809664809145033, 2.6057768991449848e-06};
inline constexpr std::array sin_half_turn_f64 = {
    -0.16666666666666666,   0.008333333333333207,   -0.00019841269841212476, 2.755731921156423e-06,
    -2.505210690329676e-08, 1.6058940909275223e-10, -7.643015983620366e-13,  2.721373909677059e-15};
inline constexpr Table sin_half_turn = {sin_half_turn_f32, sin_half_turn_f64};

/// sin x = x + x^3 P(x^2) for |x| <= pi/4.
inline constexpr std::array sin_quarter_turn_f32 = {-0.16666653752326965, 0.008332106284797192,
                                                    -0.00019507884280756116};
inline constexpr std::array sin_quarter_turn_f64 = {-0.1666666666666663,     0.008333333333321783,
                                                    -0.0001984126982928637,  2.755731350732656e-06,
                                                    -2.5050728792364895e-08, 1.5895076272781504e-10};
inline constexpr Table sin_quarter_turn = {sin_quarter_turn_f32, sin_quarter_turn_f64};

/// cos x = 1 + x^2 P(x^2) for |x| <= pi/4.
inline constexpr std::array cos_quarter_turn_f32 = {-0.5, 0.04166664555668831, -0.0013887305976822972,
                                                    2.4431650672340766e-05};
inline constexpr std::array cos_quarter_turn_f64 = {-0.5,
                                                    0.04166666666666659,
                                                    -0.0013888888888872186,
                                                    2.480158728829539e-05,
                                                    -2.7557314015122326e-07,
                                                    2.087567808473884e-09,
                                                    -1.1357336713106353e-11};
inline constexpr Table cos_quarter_turn = {cos_quarter_turn_f32, cos_quarter_turn_f64};

/// atan x = x + x^3 P(x^2) for |x| <= 1.
inline constexpr std::array atan_f32 = {-0.33333298563957214,  0.1999852955341339,   -0.1426401436328888,
                                        0.10950861126184464,   -0.08399208635091782, 0.05787891149520874,
                                        -0.031093616038560867, 0.010866343043744564, -0.0017821674700826406};
inline constexpr std::array atan_f64 = {
    -0.3333333333333307,   0.19999999999951748,  -0.14285714282584,       0.1111111100710051,
    -0.09090907002458833,  0.07692279831451279,  -0.06666404141599011,    0.0588052958822626,
    -0.05253528581930785,  0.047223272479641316, -0.04218951717441147,    0.03662769552289991,
    -0.029856881776271327, 0.02188404362818045,  -0.013751609635966796,   0.007042887114599135,
    -0.002775892653271491, 0.000780449736264174, -0.00013808984480153416, 1.1475152344840544e-05};
inline constexpr Table atan = {atan_f32, atan_f64};

/// asin x = x + x^3 P(x^2) for |x| <= 1/2.
inline constexpr std::array asin_f32 = {0.16666752099990845, 0.074953094124794, 0.04546915367245674,
                                        0.02418474107980728, 0.042158398777246475};
inline constexpr std::array asin_f64 = {0.16666666666665408,  0.07500000000337147,  0.044642856828211605,
                                        0.030381959142032774, 0.02237175792382344,  0.017359706739757605,
                                        0.01388521536291321,  0.012169347056564585, 0.00652737592069939,
                                        0.0195299408202194,   -0.01622693527903686, 0.03191414349410611};
inline constexpr Table asin = {asin_f32, asin_f64};

/// sinh x = x + x^3 P(x^2) for |x| <= 1.
inline constexpr std::array sinh_f32 = {0.1666666716337204, 0.00833331048488617, 0.00019842895562760532,
                                        2.7822131869470468e-06};
inline constexpr std::array sinh_f64 = {0.16666666666666669,   0.008333333333332912, 0.0001984126984159341,
                                        2.755731910675569e-06, 2.50521309992372e-08, 1.6056659077786416e-10,
                                        7.77660529483261e-13};
inline constexpr Table sinh = {sinh_f32, sinh_f64};

/// atanh x = x + x^3 P(x^2) for |x| <= 3 - sqrt 8.
inline constexpr std::array atanh_f32 = {0.3333338797092438, 0.19988791644573212, 0.14935414493083954};
inline constexpr std::array atanh_f64 = {0.3333333333333367,  0.1999999999970841, 0.14285714370988387,
                                         0.11111099305171922, 0.0909178130331314, 0.07657044952286668,
                                         0.07397798504904973};
inline constexpr Table atanh = {atanh_f32, atanh_f64};

/// atanh x = x + x^3/3 + x^5 P(x^2) for |x| <= 3 - sqrt 8, with the extra bits that pow needs.
inline constexpr std::array atanh_precise_f32 = {0.20000076293945312, 0.14273545145988464,
                                                 0.11709816753864288};
inline constexpr std::array atanh_precise_f64 = {
    0.20000000000001128, 0.1428571428504969, 0.11111111259993044, 0.09090892179873994,
    0.07693378869420689, 0.0662840346981565, 0.0659821973938235};
inline constexpr Table atanh_precise = {atanh_precise_f32, atanh_precise_f64};

/// exp x = 1 + x + x^2 P(x) for |x| <= log(2)/2.
inline constexpr std::array exp_f32 = {0.4999999701976776, 0.1666654348373413, 0.04166719689965248,
                                       0.008366587571799755, 0.001388292177580297};
inline constexpr std::array exp_f64 = {0.5000000000000006,    0.16666666666666588,    0.04166666666657601,
                                       0.008333333333389297,  0.0013888888931829454,  0.00019841269720235967,
                                       2.480150493642058e-05, 2.7557405755886236e-06, 2.762617877353854e-07,
                                       2.5054577024920046e-08};
inline constexpr Table exp = {exp_f32, exp_f64};

/// erf x = x + x P(x^2) for |x| <= 1.
inline constexpr std::array erf_f32 = {0.12837916612625122,   -0.3761262595653534,  0.11283578723669052,
                                       -0.026853347197175026, 0.005187162198126316, -0.0007997853099368513,
                                       7.806903886375949e-05};
inline constexpr std::array erf_f64 = {
    0.12837916709551256,    -0.37612638903183343,    0.11283791670936948,    -0.026866170641958034,
    0.005223977596750716,   -0.0008548325488138609,  0.0001205528069050843,  -1.4924471623390059e-05,
    1.6444254593850769e-06, -1.6185026568618432e-07, 1.3622210299125675e-08, -7.619982611103243e-10};
inline constexpr Table erf = {erf_f32, erf_f64};

/// (1 + 2x) exp(x^2) erfc x = 1 + P((x - 4) / (x + 4)) from x = 1/2 until erfc underflows.
inline constexpr std::array erfc_f32 = {0.23299512267112732,  -0.1396210640668869,  0.015379809774458408,
                                        0.06809454411268234,  -0.10104427486658096, 0.09376789629459381,
                                        -0.06626258045434952, 0.036992039531469345, -0.016573237255215645,
                                        0.005274455528706312};
inline constexpr std::array erfc_f64 = {
    0.23299511862555253,    -0.13962111684056172,    0.015379652102613642,    0.06809705425459284,
    -0.10103906603591743,   0.09373283500210546,     -0.06633036582169313,    0.037167515472518495,
    -0.016197733940145842,  0.005031970597648188,    -0.0007577741290563305,  -0.0001992602617616066,
    0.00015062535496136823, -2.4386273684986786e-05, -1.1232145069867037e-05, 5.679842475137462e-06,
    3.1113332899830997e-07, -7.824766112728223e-07,  5.704382388036872e-08,   7.440409242982132e-08,
    -8.575002827515609e-09};
inline constexpr Table erfc = {erfc_f32, erfc_f64};

/// The sum of these.
inline constexpr std::array pi_f32 = {3.1415927410125732, -8.742277657347586e-08, -3.4302490200117637e-15};
inline constexpr std::array pi_f64 = {3.141592653589793, 1.2246467991473532e-16, -2.9947698097183397e-33};
inline constexpr Table pi = {pi_f32, pi_f64};

/// The sum of these.
inline constexpr std::array ln2_f32 = {0.6931471824645996, -1.9046542121259336e-09};
inline constexpr std::array ln2_f64 = {0.6931471805599453, 2.3190468138462996e-17};
inline constexpr Table ln2 = {ln2_f32, ln2_f64};

/// The sum of these.
inline constexpr std::array log2_e_f32 = {1.4426950216293335, 1.925963033500011e-08};
inline constexpr std::array log2_e_f64 = {1.4426950408889634, 2.0355273740931033e-17};
inline constexpr Table log2_e = {log2_e_f32, log2_e_f64};

/// The sum of these.
inline constexpr std::array log10_e_f32 = {0.4342944920063019, -1.0103049952192578e-08};
inline constexpr std::array log10_e_f64 = {0.4342944819032518, 1.098319650216765e-17};
inline constexpr Table log10_e = {log10_e_f32, log10_e_f64};

/// The sum of these.
inline constexpr std::array one_third_f32 = {0.3333333432674408, -9.934107758624577e-09};
inline constexpr std::array one_third_f64 = {0.3333333333333333, 1.850371707708594e-17};
inline constexpr Table one_third = {one_third_f32, one_third_f64};

/// The bits of 2/pi, after one word of zeros.
inline constexpr std::array<std::uint64_t, 20> two_over_pi = {
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};

}  // namespace separatrix::ir::math::tables
